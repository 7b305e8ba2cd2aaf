"""Ridge, lasso, elastic net and non-negative slopes."""
