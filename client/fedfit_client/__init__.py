"""The site: the only code that ever sees a row."""
