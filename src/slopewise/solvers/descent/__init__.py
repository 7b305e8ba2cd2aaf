"""The ways of learning a line step by step."""
