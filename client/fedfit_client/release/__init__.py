"""What may leave the site: the policy, its rules, and the one gate that every reply passes."""
