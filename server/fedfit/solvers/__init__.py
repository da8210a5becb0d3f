"""The methods, written against Federation alone."""
