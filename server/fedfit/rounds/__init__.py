"""A study's rounds with the sites, behind Federation."""
