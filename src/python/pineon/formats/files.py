"""A model as it is stored: its file's bytes, and the external weights that those name."""

from __future__ import annotations

import os
import stat
from _blake2 import blake2b  # `hashlib` would load OpenSSL too
from collections.abc import Callable, Iterable, Mapping
from typing import Any, BinaryIO

from pineon.cache.stamps import stamp_of
from pineon.errors import ArgumentError, LimitError, ModelError
from pineon.formats.identify import is_gguf
from pineon.graph.limits import Bounds, over_limit
from pineon.store.region import Region

Source = str | os.PathLike[str] | bytes | bytearray | memoryview
Piece = tuple[str, int, int]  # of external weights: the file's name in the model, the offset and the size


def _copied(name: Any, data: bytes | bytearray | memoryview) -> Region:
    view = memoryview(data)
    region = Region(name, view.nbytes, None)
    region.data[:] = view.cast("B") if view.c_contiguous and view.nbytes else view.tobytes()
    return region


def _read(name: Any, file: BinaryIO, path: str, offset: int, size: int) -> Region:
    region = Region(name, size, (path, offset))
    file.seek(offset)
    count = file.readinto(region.data)  # type: ignore[attr-defined]
    return region if count == size else _copied(name, region.data[:count])  # it was cut meanwhile


class ModelFile:
    """It keeps each piece that it has read, so that a model means the same whatever becomes of its files."""

    def __init__(self, main: Region, pieces: Mapping[Any, Region] | None = None) -> None:
        self.main = main
        self.pieces: dict[Piece, Region] = dict(pieces or {})
        self.address: str | None = None  # for `read_beside`
        self.stamps: dict[str, str | None] = {}  # of each file, as it was found
        self._path: str | None = None
        self._hub_address: str | None = None
        self._weights_folder: str | None = None
        self._fetched: set[str] = set()
        self._digest: Any = None

    @classmethod
    def of(cls, data: bytes | bytearray | memoryview, pieces: Mapping[Piece, bytes] | None = None) -> ModelFile:
        return cls(_copied("", data), {piece: _copied(piece, each) for piece, each in (pieces or {}).items()})

    @classmethod
    def open(cls, source: Source, limits: Bounds, weights_folder: str | None = None) -> ModelFile:
        """External weights are in `weights_folder`, if there is one, and otherwise beside the model."""
        if not isinstance(source, bytes | bytearray | memoryview | str | os.PathLike):
            raise ArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
        opened = (
            cls.of(source)
            if isinstance(source, bytes | bytearray | memoryview)
            else cls._at(os.fsdecode(source), limits)
        )
        opened._weights_folder = weights_folder
        return opened

    @classmethod
    def _at(cls, path: str, limits: Bounds) -> ModelFile:
        if "\0" in path:
            raise ArgumentError("the model's path holds a NUL character; pass a model's contents as bytes, not str")
        hub_address = path if path.startswith("hf://") else None
        if hub_address:
            from pineon.formats.hub import download

            path = download(path)
        with open(path, "rb") as file:
            if not stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
                data = bytearray()  # a pipe or a device may never end
                while chunk := file.read(1 << 20):
                    data += chunk
                    if len(data) > limits.memory:
                        raise LimitError(f"{path!r} gives more than Limits.memory, {limits.memory} bytes")
                return cls.of(data)
            if status.st_size > limits.memory and is_gguf(file.read(4)):  # all of it is weights that would be held
                raise over_limit("the model's size in bytes", status.st_size, "memory", limits)
            path = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
            stamp = stamp_of(status)
            opened = cls(_read("", file, path, 0, status.st_size))
        opened.address, opened.stamps = hub_address or path, {path: stamp}
        opened._path, opened._hub_address = path, hub_address
        return opened

    @property
    def data(self) -> bytes:
        """It is read as bytes are. Weights that have been packed are zeros there."""
        data: bytes = self.main.data
        return data

    def regions(self) -> list[Region]:
        return [self.main, *self.pieces.values()]

    def contents(self) -> tuple[bytes, dict[Piece, bytes]]:
        return self.main.contents(), {piece: region.contents() for piece, region in self.pieces.items()}

    def digest(self, pieces: Iterable[Piece]) -> str:
        """Of the file and those pieces, before anything is packed. It is empty if one cannot be read."""
        self._digest = self._digest or blake2b(self.data, digest_size=16)
        digest = self._digest.copy()
        try:
            for piece in pieces:
                digest.update(self.piece(piece).data)
        except (Unreadable, ModelError):
            return ""
        return str(digest.hexdigest())

    def forget_pieces(self) -> None:
        self.pieces.clear()
        self.stamps = {path: stamp for path, stamp in self.stamps.items() if path == self._path}

    def piece(self, piece: Piece, reserve: Callable[[int], None] = lambda size: None) -> Region:
        """Calls `reserve` before it takes the memory."""
        if piece not in self.pieces:
            location, offset, size = piece
            try:
                place, path = self._find(location)
                status = os.stat(path)
                if not stat.S_ISREG(status.st_mode):
                    raise Unreadable("is not a regular file")
                if offset + size > status.st_size:
                    raise Unreadable(f"is cut off: it has {status.st_size} bytes of {offset + size}")
                reserve(size)
                self.stamps.setdefault(place, stamp_of(status))
                # The flags keep a link or a pipe that has taken the file's place from being followed or waited for.
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    self.pieces[piece] = _read(piece, file, path, offset, size)
            except (OSError, UnicodeError) as error:
                reason = error.strerror if isinstance(error, OSError) else "this system cannot spell its name"
                raise Unreadable(f"cannot be read: {reason}") from error
        return self.pieces[piece]

    def _find(self, location: str) -> tuple[str, str]:
        """The path of some weights, and where it leads.

        A model that is a link has two folders. A hub's cache links it and its weights into stores of blobs.
        """
        from pineon.formats import hub

        if self._weights_folder:
            folders = [os.path.abspath(self._weights_folder)]
        elif self._path:
            folders = [os.path.dirname(self._path), os.path.dirname(os.path.realpath(self._path))]
        else:
            raise Unreadable("cannot be found: load a model with external weights from its path, and not from bytes")
        if "\0" in location or len(location) > 1024 or os.path.isabs(location) or ".." in location.split("/"):
            raise Unreadable("is not a path within the model's folder")
        if self._hub_address and location not in self._fetched:
            hub.download(self._hub_address, location)
            self._fetched.add(location)
        places = [os.path.join(folder, location) for folder in folders]
        place = next(filter(os.path.lexists, places), places[0])
        path, folders = os.path.realpath(place), [*map(os.path.realpath, folders)]
        allowed = *folders, *hub.blob_folders(folders[0])
        if not any(os.path.commonpath((folder, path)) == folder for folder in allowed):
            raise Unreadable("links to a place outside the model's folder")
        return place, path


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
