"""From an estimate to its errors, its bands and its lambda."""
