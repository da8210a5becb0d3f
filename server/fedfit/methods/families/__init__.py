"""What is particular to a family. Each module's `fit` runs around whichever method was asked for."""
