"""Formula text to a tree of terms. Knows nothing of data."""
