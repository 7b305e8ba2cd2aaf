"""Matplotlib figures, one file for each family. Imported on first need."""
