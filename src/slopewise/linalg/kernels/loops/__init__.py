"""Loops written in Numba. Only the process that compiles them imports these files."""
