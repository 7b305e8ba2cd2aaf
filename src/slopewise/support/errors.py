"""What slopewise raises and warns with."""

from slopewise.support.advice import Advice, Message


class SlopewiseError(ValueError):
    """A refusal: the message says what is wrong, where, and how to fix it."""

    def __init__(self, *parts: str | Advice) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class SlopewiseWarning(UserWarning):
    """A note that changes how a result must be read."""
