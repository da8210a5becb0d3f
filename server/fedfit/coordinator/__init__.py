"""The coordinator: its services, its records, and the rounds behind Federation."""
