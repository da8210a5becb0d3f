"""Certificates, masked sums and the audit log."""
