"""Terms and a batch of columns to rows of numbers. Knows nothing of solving."""
