"""Consent: who may have exact answers, what waits for the operator, and what the operator is shown."""
