"""Statistics that are functions of a fitted model."""
