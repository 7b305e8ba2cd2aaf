"""Whether to trust a fit: one file for each question."""
