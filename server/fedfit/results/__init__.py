"""A fit as its reader sees it."""
