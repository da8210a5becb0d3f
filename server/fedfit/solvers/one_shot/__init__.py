"""Methods that combine the sites' own fits."""
