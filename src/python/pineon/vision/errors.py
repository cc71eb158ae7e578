"""What can go wrong between a source of frames and an answer."""

from pineon.errors import ArgumentError, Error


class UnknownTaskError(ArgumentError):
    """A model whose outputs do not show what they mean."""


class AmbiguousTaskError(UnknownTaskError):
    """They could mean several things, which the message lists."""


class StreamError(Error, OSError):
    """A damaged video, or a camera that is lost."""
