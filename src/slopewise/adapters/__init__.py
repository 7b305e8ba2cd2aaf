"""Thin shells that fit slopewise to other libraries' interfaces."""
