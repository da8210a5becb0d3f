"""Communication-efficient surrogate likelihood."""
