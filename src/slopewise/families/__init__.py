"""How a response varies about its mean: one file for each family, behind `protocol.py`."""
