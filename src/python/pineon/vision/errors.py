"""What can go wrong between a source of frames and an answer."""

from pineon.errors import ArgumentError, Error


class UnknownTaskError(ArgumentError):
    """A model that does not show what its outputs mean, or how it is fed. The message says which option settles it."""


class AmbiguousTaskError(UnknownTaskError):
    """Its outputs could mean several things, which the message lists."""


class UnknownLevelsError(UnknownTaskError):
    """Nothing shows which numbers stand for black and white in its input."""


class StreamError(Error, OSError):
    """A damaged video, or a camera that is lost."""
