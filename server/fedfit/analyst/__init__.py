"""What runs on the analyst's side: work made of several studies, or of stored ones."""
