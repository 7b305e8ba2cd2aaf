"""One file for each way of finding coefficients, behind the protocol in `protocol.py`."""
