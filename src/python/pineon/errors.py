"""Every error that pineon raises, apart from `OSError` and `MemoryError`."""


class Error(Exception):
    """The base of all pineon errors."""


class ShapeError(Error, ValueError):
    """A wrong rank, size, stride or group count."""


class ArgumentError(Error, ValueError):
    """An unknown option, a bad value or an unusable `out`."""


class DTypeError(Error, TypeError):
    """A wrong dtype."""


class ModelError(Error, ValueError):
    """A damaged or inconsistent model file."""


class LimitError(ModelError):
    """A model past one of the `Limits`."""


class UnsupportedError(Error, NotImplementedError):
    """A sound model that pineon cannot run."""
