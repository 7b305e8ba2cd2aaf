"""What slopewise raises and warns with."""

from slopewise.support.advice import Advice, Message


class SlopewiseError(ValueError):
    """A refusal: the message says what is wrong, where, and how to fix it.

    `message.advice` lists the options that it names, each with its `option` and `value`.
    """

    def __init__(self, *parts: str | Advice) -> None:
        self.message = Message(*parts)
        super().__init__(self.message)


class SlopewiseWarning(UserWarning):
    """A note that changes how a result must be read."""


class FontWarning(SlopewiseWarning):
    """A picture lacks some characters. No result carries this as a note."""
