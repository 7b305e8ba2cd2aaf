"""Sources that Polars streams: Parquet, Arrow, JSON Lines and lazy frames."""
