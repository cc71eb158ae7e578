"""Tells model files apart by content, and names the things that get mistaken for them."""

_EXPORT = "export it to ONNX or TFLite first"
_PYTORCH = "it is a PyTorch checkpoint; export the network with torch.onnx.export first"

# An offset, the bytes found there, and what they mean.
_MARKS = (
    (0, b"version https://git-lfs", "it is a Git LFS pointer; fetch the real file with `git lfs pull`"),
    (0, b"\x80\x02\x8a\x0al\xfc\x9cF", _PYTORCH),
    (0, b"\x89HDF", f"it is an HDF5 file, such as a Keras model; {_EXPORT}"),
    (0, b"\x1f\x8b", "it is a gzip archive; unpack it first"),
    (0, b"\x89PNG", "it is a PNG picture"),
    (0, b"\xff\xd8\xff", "it is a JPEG picture"),
    (0, b"\x93NUMPY", "it is a NumPy array"),
    *(
        (0, mark, "it is in one of GGML's formats from before GGUF; get a .gguf file")
        for mark in (b"lmgg", b"fmgg", b"tjgg")
    ),
    (0, b"7767517", f"it is an ncnn model; {_EXPORT}"),
    (4, b"ORTM", "it is in ONNX Runtime's own .ort format; use the .onnx file that it was made from"),
    (4, b"ET12", f"it is an ExecuTorch program; {_EXPORT}"),
    (6, b'\0\0{"', f"it is a safetensors file, which holds weights and no network; {_EXPORT}"),
)
_HEAD = 512


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def is_gguf(data: bytes) -> bool:
    return data[:4] == b"GGUF"


def mistaken_for_model(data: bytes) -> str | None:
    """What a file that is neither TFLite nor GGUF is, or None if it may be ONNX, which has no mark of its own."""
    head = bytes(data[:_HEAD])
    if not head:
        return "the file is empty; the download may have been cut off"
    if head[0] == 0x08:  # writers put the IR version first
        return None
    for offset, mark, meaning in _MARKS:
        if head.startswith(mark, offset):
            return meaning
    if b"PK\x03\x04" in head[:8]:
        return _PYTORCH if b"data.pkl" in head else "it is a zip archive; unpack it and load the model inside"
    if head[0] == 0x80 and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):
        return f"it is a Python pickle, such as a PyTorch checkpoint; {_EXPORT}"
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith(b"<") and any(tag in text for tag in (b"<!doctype html", b"<html", b"<head", b"<body")):
        return "it is an HTML page; download the raw file, and not the page that shows it"
    if len(data) < 8:
        return f"it has only {len(data)} bytes; the download may have been cut off"
    if all(byte >= 0x20 or byte in b"\t\r\n" for byte in head):
        return f"it is text, starting {head[:40].decode('ascii', 'replace')!r}"
    return None
