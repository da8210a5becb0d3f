"""The gate that every reply passes."""
