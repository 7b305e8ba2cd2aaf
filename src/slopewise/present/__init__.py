"""Text, pictures, HTML and SQL. Knows nothing of how results are computed."""
