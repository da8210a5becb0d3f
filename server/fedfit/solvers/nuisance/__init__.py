"""Each fits a family's own parameter, around whichever method fits the coefficients."""
