"""Writes GGUF files with NumPy alone: seeded decoders of each architecture, and models that recite a script."""

import struct

import numpy as np

CODES = {"F32": 0, "F16": 1, "Q4_0": 2, "Q4_1": 3, "Q5_0": 6, "Q5_1": 7, "Q8_0": 8, "Q2_K": 10, "Q4_K": 12, "Q5_K": 13,
         "Q6_K": 14, "BF16": 30}  # fmt: skip
# The values and the bytes of a block, the offsets of its float16 factors, and factors that give values of about 1.
BLOCKS = {
    "Q4_0": (32, 18, {0: 1 / 5}), "Q4_1": (32, 20, {0: 1 / 5, 2: -1.5}), "Q5_0": (32, 22, {0: 1 / 9}),
    "Q5_1": (32, 24, {0: 1 / 9, 2: -1.7}), "Q8_0": (32, 34, {0: 1 / 70}), "Q4_K": (256, 144, {0: 1 / 200, 2: 1 / 27}),
    "Q5_K": (256, 176, {0: 1 / 400, 2: 1 / 26}), "Q6_K": (256, 210, {208: 1 / 1400}),
}  # fmt: skip
ENCODINGS = "F32", "F16", "BF16", *BLOCKS
_KINDS = {"u1": 0, "i1": 1, "u2": 2, "i2": 3, "u4": 4, "i4": 5, "f4": 6, "b1": 7, "u8": 10, "i8": 11, "f8": 12}
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\n' + message.content + '<|im_end|>\n' }}"
    "{% endfor %}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)
CONTROLS = "<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"
FIRST_BYTE, FIRST_PIECE = len(CONTROLS), len(CONTROLS) + 256


def _text(text):
    return struct.pack("<Q", len(data := text.encode())) + data


def _value(value):
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    if isinstance(value, list):
        return struct.pack("<IIQ", 9, 8, len(value)) + b"".join(map(_text, value))
    array = np.asarray(value, {int: np.uint32, float: np.float32}.get(type(value)))
    kind = _KINDS[array.dtype.str[1:]]
    return (struct.pack("<IIQ", 9, kind, array.size) if array.ndim else struct.pack("<I", kind)) + array.tobytes()


class File:
    """Each tensor is its encoding, its shape and its bytes."""

    def __init__(self, keys, tensors):
        self.keys, self.tensors = keys, tensors

    def __bytes__(self):
        alignment = self.keys.get("general.alignment", 32)
        head, data = b"GGUF" + struct.pack("<IQQ", 3, len(self.tensors), len(self.keys)), bytearray()
        head += b"".join(_text(key) + _value(value) for key, value in self.keys.items())
        for name, (encoding, shape, stored) in self.tensors.items():
            head += _text(name) + struct.pack(
                f"<I{len(shape)}QIQ", len(shape), *shape[::-1], CODES[encoding], len(data)
            )
            data += stored + bytes(-len(stored) % alignment)
        return head + bytes(-len(head) % alignment) + data

    def put(self, name, values):
        self.tensors[name] = "F32", np.shape(values), np.asarray(values, np.float32).tobytes()

    def but(self, keys):
        """With some keys changed, or taken out where they are None."""
        return File({key: x for key, x in (self.keys | keys).items() if x is not None}, dict(self.tensors))

    def save(self, path):
        path.write_bytes(bytes(self))
        return path


def noise(rng, encoding, shape, size=1.0):
    if encoding not in BLOCKS:
        values = (size * rng.standard_normal(shape)).astype(np.float16 if encoding == "F16" else np.float32)
        return encoding, shape, (values.view(np.uint16)[..., 1::2] if encoding == "BF16" else values).tobytes()
    values, length, factors = BLOCKS[encoding]
    blocks = rng.integers(0, 256, (np.prod(shape) // values, length), np.uint8)
    for offset, factor in factors.items():
        halves = (size * factor * rng.uniform(0.8, 1.2, (len(blocks), 1))).astype(np.float16)
        blocks[:, offset : offset + 2] = halves.view(np.uint8)
    return encoding, shape, blocks.tobytes()


def _fields(packed, bits, run):
    """Each `run` of bytes holds that many values in its lowest bits, the next as many in the bits above, and so on."""
    runs = packed.reshape(len(packed), -1, 1, run).astype(int)
    return (runs >> np.arange(0, 8, bits)[:, None] & (1 << bits) - 1).reshape(len(packed), -1)


def _block_values(encoding, blocks):
    def half(offset):
        return blocks[:, offset : offset + 2].copy().view(np.float16).astype(np.float32)

    if encoding == "Q8_0":
        return half(0) * blocks[:, 2:].view(np.int8)
    if encoding == "Q6_K":
        steps = _fields(blocks[:, :128], 4, 64) + 16 * _fields(blocks[:, 128:192], 2, 32) - 32
        return half(208) * blocks[:, 192:208].view(np.int8).repeat(16, 1) * steps
    has_fifth_bits = encoding[1] == "5"
    if encoding.endswith("K"):
        steps = _fields(blocks[:, -128:], 4, 32) + 16 * _fields(blocks[:, 16:48], 1, 32) * has_fifth_bits
        first, low = blocks[:, 4:12].reshape(-1, 2, 4), _fields(blocks[:, 12:16], 4, 4).reshape(-1, 2, 4)
        factors = np.concatenate([first & 63, low + 16 * (first >> 6)], 2).repeat(32, 2)
        return half(0) * factors[:, 0] * steps - half(2) * factors[:, 1]
    steps = _fields(blocks[:, -16:], 4, 16) + (16 * _fields(blocks[:, -20:-16], 1, 1) if has_fifth_bits else 0)
    return half(0) * steps + half(2) if encoding.endswith("1") else half(0) * (steps - (16 if has_fifth_bits else 8))


def values_of(encoding, shape, stored):
    """`tests/formats/gguf/test_encodings.py` holds these to the `gguf` package's."""
    if encoding in BLOCKS:
        values = _block_values(encoding, np.frombuffer(stored, np.uint8).reshape(-1, BLOCKS[encoding][1]))
    elif encoding == "BF16":
        values = (np.frombuffer(stored, np.uint16).astype(np.uint32) << 16).view(np.float32)
    else:
        values = np.frombuffer(stored, np.float16 if encoding == "F16" else np.float32)
    return values.astype(np.float32).reshape(shape)


def vocabulary(pieces=(), wholes=()):
    """SentencePiece's kind, which needs no package. Earlier pieces have better scores."""
    tokens = [*CONTROLS, *(f"<0x{byte:02X}>" for byte in range(256)), *(x.replace(" ", "▁") for x in pieces), *wholes]
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": np.int32([2, 3, 3, 3, 3] + [6] * 256 + [1] * len(pieces) + [4] * len(wholes)),
        "tokenizer.ggml.scores": -np.arange(len(tokens), dtype=np.float32),
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.chat_template": CHATML,
    }


def decoder(
    architecture="llama", encoding="F32", *, layers=2, width=64, inner=96, head=16, heads=(4, 2), tied=True, text=None,
    keys=None,
):  # fmt: skip
    """`heads` counts those of queries and of keys. `keys` are the architecture's own, without its name."""
    text, rng = text or vocabulary([" ", "a", "b"]), np.random.default_rng(0)
    own = {
        "context_length": 256, "embedding_length": width, "block_count": layers, "feed_forward_length": inner,
        "attention.head_count": heads[0], "attention.head_count_kv": heads[1], "attention.key_length": head,
        "attention.value_length": head, "attention.layer_norm_rms_epsilon": 1e-5, "rope.freq_base": 50_000.0,
    } | (keys or {})  # fmt: skip
    file = File(
        {"general.architecture": architecture, **{f"{architecture}.{k}": x for k, x in own.items()}, **text}, {}
    )

    def matrix(name, rows, depth):
        file.tensors[f"{name}.weight"] = noise(rng, encoding, (rows, depth), depth**-0.5)

    def vector(name, length, mean=1):
        file.put(name, mean + 0.2 * rng.standard_normal(length))

    for name in ("token_embd", "output")[: 1 if tied else 2]:
        matrix(name, len(text["tokenizer.ggml.tokens"]), width)
    vector("output_norm.weight", width)
    for block in (f"blk.{n}" for n in range(layers)):
        for name, count in zip("qkv", (*heads, heads[1]), strict=True):
            matrix(f"{block}.attn_{name}", count * head, width)
            if architecture == "qwen2":
                vector(f"{block}.attn_{name}.bias", count * head, 0)
            if architecture in ("qwen3", "gemma3") and name != "v":
                vector(f"{block}.attn_{name}_norm.weight", head)
        matrix(f"{block}.attn_output", width, heads[0] * head)
        matrix(f"{block}.ffn_gate", inner, width)
        matrix(f"{block}.ffn_up", inner, width)
        matrix(f"{block}.ffn_down", width, inner)
        for name in ("attn", "ffn", "post_attention", "post_ffw")[: 4 if architecture == "gemma3" else 2]:
            vector(f"{block}.{name}_norm.weight", width)
    return file


def reciter(*script, wholes=()):
    """Whatever it is asked, it says these distinct pieces or single bytes, and then <|im_end|>."""
    pieces = [each for each in script if isinstance(each, str)]
    said = [FIRST_PIECE + pieces.index(each) if each in pieces else FIRST_BYTE + each[0] for each in script]
    file = decoder(layers=1, tied=False, text=vocabulary([*dict.fromkeys([*pieces, " "])], wholes))
    table, output = np.zeros((2, len(file.keys["tokenizer.ggml.tokens"]), 64))
    table[:, 0], table[said, 0], table[said, range(1, len(said) + 1)] = 1, 0, 1
    output[[*said, CONTROLS.index("<|im_end|>")], range(len(said) + 1)] = 10
    file.put("token_embd.weight", table)
    file.put("output.weight", output)
    file.put("output_norm.weight", np.ones(64))
    file.put("blk.0.attn_output.weight", np.zeros((64, 64)))
    file.put("blk.0.ffn_down.weight", np.zeros((64, 96)))
    return file
