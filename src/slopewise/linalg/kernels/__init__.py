"""The loops that fold rows into cross-products."""
