"""A signed, hash-chained log of what a party was asked and what it released. docs/audit.md gives the format."""

from fedfit_common.trust.audit.reading import Verified, latest_entries, read_entries, verify_log
from fedfit_common.trust.audit.records import JSON, Entry, Head
from fedfit_common.trust.audit.writing import AuditLog, Journal

__all__ = ["JSON", "AuditLog", "Entry", "Head", "Journal", "Verified", "latest_entries", "read_entries", "verify_log"]
