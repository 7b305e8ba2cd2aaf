"""What a formula can do to its columns: one file for each transform, behind `protocol.py`."""
