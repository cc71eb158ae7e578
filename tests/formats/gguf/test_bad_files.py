"""What a GGUF file must be refused for, and a fuzzer for the rest."""

import contextlib
import os
import random
import struct

import numpy as np
import pineon
import pytest
from pineon.compat import onnxruntime, tflite
from support import gguf_files
from support.gguf_files import decoder

CASES = int(os.environ.get("PINEON_GGUF_CASES", "150"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"general.architecture": "mamba"}, "the architecture 'mamba'"),
        ({"general.type": "adapter"}, "no whole model"),
        ({"split.count": 3}, "in 3 files"),
        ({"llama.rope.scaling.type": "yarn", "llama.rope.scaling.factor": 4.0}, "rope.scaling.type = yarn"),
        ({"llama.rope.dimension_count": 8}, "rope.dimension_count = 8"),
        ({"llama.attention.value_length": 8}, "value_length = 8"),
        ({"llama.attention.sliding_window": 8}, "sliding_window = 8"),
        ({"llama.attention.causal": False}, "causal = False"),
        ({"llama.expert_count": 8}, "expert_count = 8"),
        ({"llama.pooling_type": 3}, "pooling_type = 3"),
        ({"llama.logit_scale": 0.5}, "logit_scale = 0.5"),
        ({"llama.not_invented_yet": np.int32([1, 2])}, "not_invented_yet = a list of 2"),
    ],
)
def test_a_key_that_would_change_the_answer_is_never_ignored(keys, message):
    with pytest.raises(pineon.UnsupportedError, match=message):
        pineon.load(bytes(decoder().but(keys)))


def test_keys_that_change_nothing_are_taken():
    idle = {"llama.expert_count": 0, "llama.vocab_size": 264, "llama.rope.dimension_count": 16, "general.tags": ["a"]}
    idle |= {"llama.rope.scaling.type": "none", "llama.rope.scaling.factor": 4.0, "general.alignment": 64}
    logits = (pineon.load(bytes(file))(np.int64([[5, 6, 7]])) for file in (decoder(), decoder().but(idle)))
    np.testing.assert_array_equal(*logits)


def test_all_that_is_unsupported_is_listed_at_once():
    file = decoder(keys={"expert_count": 2})
    file.tensors["blk.0.ffn_up.weight"] = "Q2_K", (96, 64), b""
    file.put("blk.0.ffn_gate_inp.weight", np.zeros(4))
    with pytest.raises(pineon.UnsupportedError) as caught:
        pineon.load(bytes(file))
    assert caught.value.problems == [
        "the key llama.expert_count = 2",
        "tensors of the type Q2_K ('blk.0.ffn_up.weight')",
        "tensors that are no part of its architecture ('blk.0.ffn_gate_inp.weight')",
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"llama.embedding_length": None}, "lacks the key 'llama.embedding_length'"),
        ({"llama.embedding_length": "64"}, "must be an integer, not 64"),
        ({"llama.embedding_length": 32}, r"has the shape \(264, 64\), and the file's keys give \(264, 32\)"),
        ({"llama.block_count": 3}, "lacks the tensor 'blk.2.attn_q.weight'"),
        ({"llama.block_count": 2**31}, "block_count' is 2147483648"),
        ({"llama.attention.head_count_kv": 3}, "4 heads of 16 features"),
        ({"llama.rope.freq_base": float("nan")}, "must be finite"),
    ],
)
def test_keys_that_do_not_fit_are_named(keys, message):
    with pytest.raises(pineon.ModelError, match=message):
        pineon.load(bytes(decoder().but(keys)))


def test_a_file_that_is_cut_anywhere_says_so():
    data = bytes(decoder())
    for length in (4, 7, 20, 100, 3000, 7000, len(data) // 2, len(data) - 1):
        with pytest.raises(pineon.ModelError, match=f"cut off.* it has {length:,} bytes"):
            pineon.load(data[:length])


def test_tensors_may_not_share_their_bytes():
    file = decoder()
    file.tensors["token_embd.weight"] = "F32", (264, 64), b""
    with pytest.raises(pineon.ModelError, match="overlap"):
        pineon.load(bytes(file))


@pytest.mark.parametrize(("version", "message"), [(1, "version 1"), (4, "version 4"), (3 << 24, "big-endian")])
def test_other_versions_are_named(version, message):
    with pytest.raises(pineon.UnsupportedError, match=message):
        pineon.load(b"GGUF" + struct.pack("<I", version) + bytes(decoder())[8:])


def test_a_file_past_the_memory_is_refused_unread(tmp_path):
    path = decoder().save(tmp_path / "large.gguf")
    os.truncate(path, 1 << 40)
    with pytest.raises(pineon.LimitError, match="size in bytes is 1,099,511,627,776, over the limit"):
        pineon.load(path)


def test_the_look_alikes_send_it_elsewhere():
    for load in (onnxruntime.InferenceSession, lambda data: tflite.Interpreter(model_content=data)):
        with pytest.raises(pineon.ModelError, match="this is a GGUF model"):
            load(bytes(decoder()))


_ODD = 0, 1, 2, 3, 7, 64, 2**31 - 1, 2**32 - 1, np.int32(-1), np.uint64(2**63), 0.0, 1e-30, 3e38, float("inf"), "", True
_ODD_LISTS = [], ["a"], [""] * 264, np.int32([]), np.int32([-1] * 264), np.float32([np.nan] * 264), np.uint8([4] * 264)
_MORE_KEYS = (
    "{}.rope.scaling.factor", "{}.final_logit_softcapping", "{}.attention.sliding_window", "{}.rope.freq_base_swa",
    "{}.attention.sliding_window_pattern", "tokenizer.ggml.bos_token_id", "tokenizer.ggml.eos_token_id",
    "tokenizer.ggml.suppress_tokens", "general.sampling.temp", "general.sampling.top_k",
    "general.sampling.penalty_repeat",
)  # fmt: skip


def mutant(rng, seeds):
    file = rng.choice(seeds)
    name, kind = file.keys["general.architecture"], rng.randrange(4)
    if kind < 2:
        keys = rng.sample([*file.keys, *(key.format(name) for key in _MORE_KEYS)], kind + 1)
        return bytes(file.but({key: rng.choice([None, *_ODD, *_ODD_LISTS]) for key in keys}))
    if kind == 2:
        file, tensor = file.but({}), rng.choice([*file.tensors, "rope_freqs.weight", "output.bias"])
        encoding, shape, stored = file.tensors.get(tensor, ("F32", (8,), bytes(32)))
        shape = rng.choice([shape] * 4 + [(), shape[::-1], (0, 64), (2**62, 2**62)])
        file.tensors[tensor] = rng.choice([encoding, *gguf_files.CODES]), shape, rng.randbytes(len(stored))
        return bytes(file)
    data = bytearray(bytes(file))
    for place in rng.sample(range(data.index(b"output_norm") + 500), rng.randint(1, 3)):
        data[place] = rng.choice([0, 1, 9, 255, rng.randrange(256)])
    return data


@pytest.mark.filterwarnings("error")
def test_mutants_give_an_answer_or_one_of_our_errors():
    kinds = ("llama", "F16"), ("qwen2", "Q4_1"), ("qwen3", "Q8_0"), ("gemma3", "Q4_0")
    seeds, answers = [decoder(*kind, layers=1) for kind in kinds], 0
    for case in range(CASES):
        print("case", case)
        with contextlib.suppress(pineon.Error):
            model = pineon.language.load(mutant(random.Random(case), seeds), context=32)
            answers += bool(model.generate("a bé", max_tokens=2, seed=0).reason)
    assert CASES / 20 < answers < CASES / 2
