"""The mathematics: rows, their summaries and factorisation, and absorbed effects. No tables, no names."""
