"""The inner loops: each by NumPy, and by the compiled code in `loops/` once that is built and loaded."""
