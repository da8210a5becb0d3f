"""A site's policy, and the rules that it sets."""
