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


def escaped(text: str) -> str:
    """Text from a file, as written but for what could steer a terminal, fake a line or reorder one."""
    if text.isprintable():
        return text
    return "".join(repr(c)[1:-1] if any(low <= ord(c) <= high for low, high in _CONTROLS) else c for c in text)


_CONTROLS = (0, 0x1F), (0x7F, 0x9F), (0x2028, 0x202E), (0x2066, 0x2069), (0xD800, 0xDFFF)


def without_secrets(url: str) -> str:
    """Cameras take passwords before the host, in the query, and as `name=value` in the path.

    One before the host may hold any character unescaped, so all up to the last `@` goes.
    """
    import re

    scheme, _, rest = url.partition("://")
    if "@" in rest and re.match(r"[^/?#]*[:@]", rest):
        before, _, rest = rest.rpartition("@")
        if re.search(r"[/?].*=", before):  # that `@` may be inside a value
            rest = "..."
    return f"{scheme}://" + re.sub(r"[?#;=].*", "...", rest, flags=re.DOTALL)
