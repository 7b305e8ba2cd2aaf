"""Results in words and aligned figures."""
