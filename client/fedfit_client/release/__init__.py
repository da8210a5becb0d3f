"""What may leave the site: the policy, its rules, the ledger, and the one gate that every reply passes."""
