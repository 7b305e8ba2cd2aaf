"""What slopewise raises and warns with."""


class SlopewiseError(ValueError):
    """A refusal: the message says what is wrong, where, and how to fix it."""


class SlopewiseWarning(UserWarning):
    """A note that changes how a result must be read."""
