"""The mathematics: summaries of rows, their factorisation, and the solvers. No tables, no names."""
