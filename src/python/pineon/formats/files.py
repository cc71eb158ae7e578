"""A model as it is stored: its file's bytes, and the external weights that those name."""

from __future__ import annotations

import os
import stat
import zlib
from collections.abc import Callable, Mapping

from pineon.errors import ArgumentError, LimitError, ModelError
from pineon.graph.limits import Bounds
from pineon.graph.problems import quoted

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Piece = tuple[str, int, int]  # of external weights: the file's name in the model, the offset and the size


class ModelFile:
    """It keeps each piece that it has read, so that a model means the same whatever becomes of its files."""

    def __init__(
        self,
        data: bytes,
        pieces: Mapping[Piece, bytes] | None = None,
        path: str | None = None,
        hub_address: str | None = None,
    ) -> None:
        self.data = data
        self.pieces = dict(pieces or {})
        self.address = hub_address or path  # for `read_beside`
        self._path, self._hub_address = path, hub_address
        self.weights_folder: str | None = None  # in place of the model's own
        self._fetched: set[str] = set()

    @classmethod
    def open(cls, source: Source, limits: Bounds) -> ModelFile:
        if isinstance(source, bytes | bytearray | memoryview):
            return cls(bytes(source))  # constants are views of it, so it must not change under us
        if not isinstance(source, str | os.PathLike):
            raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
        path = os.fsdecode(source)
        if "\0" in path:
            raise ArgumentError("the model's path holds a NUL character; pass a model's contents as bytes, not str")
        if path.startswith("hf://"):
            from pineon.formats.hub import download

            local = download(path)
            with open(local, "rb") as file:
                return cls(file.read(), path=local, hub_address=path)
        with open(path, "rb") as file:
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return cls(file.read(), path=path if os.path.isabs(path) else os.path.join(os.getcwd(), path))
            data = bytearray()  # a pipe or a device may never end
            while chunk := file.read(1 << 20):
                data += chunk
                if len(data) > limits.memory:
                    raise LimitError(f"{path!r} gives more than Limits.memory, {limits.memory} bytes")
            return cls(bytes(data))

    def piece(self, piece: Piece, reserve: Callable[[int], None] = lambda size: None) -> bytes:
        """Calls `reserve` before it takes the memory."""
        if piece not in self.pieces:
            location, offset, size = piece
            try:
                path = self._find(location)
                status = os.stat(path)
                if not stat.S_ISREG(status.st_mode):
                    raise Unreadable("is not a regular file")
                if offset + size > status.st_size:
                    raise Unreadable(f"is cut off: it has {status.st_size} bytes of {offset + size}")
                reserve(size)
                # The flags keep a link or a pipe that has taken the file's place from being followed or waited for.
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    file.seek(offset)
                    self.pieces[piece] = file.read(size)
            except (OSError, UnicodeError) as error:
                reason = error.strerror if isinstance(error, OSError) else "this system cannot spell its name"
                raise Unreadable(f"cannot be read: {reason}") from error
        return self.pieces[piece]

    def _find(self, location: str) -> str:
        """A model that is a link has two folders. A hub's cache links it and its weights into stores of blobs."""
        from pineon.formats import hub

        if self.weights_folder:
            folders = [os.path.realpath(self.weights_folder)]
        elif self._path:
            folders = [os.path.realpath(os.path.dirname(self._path)), os.path.dirname(os.path.realpath(self._path))]
        else:
            raise Unreadable("cannot be found: load a model with external weights from its path, and not from bytes")
        if "\0" in location or len(location) > 1024 or os.path.isabs(location) or ".." in location.split("/"):
            raise Unreadable("is not a path within the model's folder")
        if self._hub_address and location not in self._fetched:
            hub.download(self._hub_address, location)
            self._fetched.add(location)
        places = [os.path.join(folder, location) for folder in folders]
        path = os.path.realpath(next(filter(os.path.lexists, places), places[0]))
        allowed = *folders, *hub.blob_folders(folders[0])
        if not any(os.path.commonpath((folder, path)) == folder for folder in allowed):
            raise Unreadable("links to a place outside the model's folder")
        return path

    def bookmark(self) -> Callable[[], ModelFile]:
        """Gives this model again, or `ModelError`. It holds none of the bytes where they can be read a second time."""
        if self._path is None:
            return lambda: self
        path, pieces, size, checksum = self._path, list(self.pieces), len(self.data), self._checksum()
        weights_folder = self.weights_folder

        def read_again() -> ModelFile:
            changed = ModelError(
                f"cannot pickle the model: {quoted(path)}{' or its external weights file' * bool(pieces)} "
                "has changed since it was loaded; load it again"
            )
            if not os.path.isfile(path) or os.path.getsize(path) != size:
                raise changed
            with open(path, "rb") as file:
                again = ModelFile(file.read(), path=path)
            again.weights_folder = weights_folder
            try:
                for piece in pieces:
                    again.piece(piece)
            except Unreadable:
                raise changed from None
            if again._checksum() != checksum:  # times and sizes can stay the same through an edit
                raise changed
            return again

        return read_again

    def _checksum(self) -> list[int]:
        return [zlib.crc32(part) for part in (self.data, *self.pieces.values())]


def read_beside(address: str, name: str, most: int) -> bytes | None:
    """Up to `most` bytes of the file that `name` leads to from a model's folder, if there is one."""
    path = os.path.join(os.path.dirname(address), name)
    if address.startswith("hf://"):
        from pineon.formats.hub import download

        try:
            path = download(address, name)
        except ModelError:
            return None
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read(most)


class Unreadable(Exception):
    """Why external weights cannot be had, in words that follow "which"."""
