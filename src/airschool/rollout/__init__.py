"""Flying episodes in batches: for learning, for scoring and for the record."""
