"""Newton's method on pooled sums."""
