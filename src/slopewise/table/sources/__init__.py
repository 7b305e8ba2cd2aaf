"""One kind of table for each place that rows can come from."""
