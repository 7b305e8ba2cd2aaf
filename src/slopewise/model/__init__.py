"""The fitted value, prediction from it, and the model file."""
