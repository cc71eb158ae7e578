"""Whole models against `transformers` and llama.cpp."""

import numpy as np
import pineon
import pytest
from support import decoders, gguf_files, language_files
from support.decoders import TOKENS

pytestmark = [pytest.mark.host, pytest.mark.slow]

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
# Two runtimes that round alike differ by a tenth on one passage, by chance.
PASSAGES = (
    "The lighthouse keeper climbed the stairs every evening at six. He wound the clock, trimmed the wick, and wrote "
    "the weather in a book that nobody read. In winter the supply boat came once a month, if the sea allowed it, and "
    "brought flour, oil and letters from his sister in the city.",
    "def add(a, b):\n    return a + b\n\n# Compute the total of a list of prices, and print it with two decimals.\n"
    "prices = [1.5, 2.25, 10.0]\ntotal = sum(prices)\nprint(f'{total:.2f}')\n",
    "Paris is the capital of France. It lies on the Seine, in the north of the country, and has been a centre of "
    "trade, learning and art since the Middle Ages. About two million people live within its limits.",
    "Warm the milk, stir in the yeast, and leave it for ten minutes. Rub the butter into the flour, add an egg, and "
    "knead until the dough is smooth. Let it rise for an hour, shape twelve buns, and bake them at 200 degrees until "
    "brown.",
    "Is the kitchen light on? No, it was turned off at half past nine. Then set the hall to twenty percent, lock the "
    "back door, and wake me at a quarter to seven. The door is locked, and your alarm is set for 6:45.",
    "A train leaves at 8:15 and covers 210 km at 84 km an hour. It therefore takes two and a half hours, and arrives "
    "at 10:45. A second train, which leaves half an hour later, must average 105 km an hour to arrive with it.",
    "Leaves look green because they absorb red and blue light. They use its energy to split water and to build sugar "
    "from carbon dioxide, and the oxygen that is left over escapes through small pores on their undersides.",
    "Dear Sir, the parcel that I ordered on the third of May came yesterday, with its lid crushed and two of the six "
    "cups broken. Please send two more, or return a third of the price. I enclose a photograph and the receipt.",
)
_NAMES = {
    "token_embd": "model.embed_tokens", "output_norm": "model.norm", "output": "lm_head",
    "attn_q": "self_attn.q_proj", "attn_k": "self_attn.k_proj", "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj", "attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm",
    "ffn_gate": "mlp.gate_proj", "ffn_up": "mlp.up_proj", "ffn_down": "mlp.down_proj",
    "attn_norm": "input_layernorm", "ffn_norm": "post_attention_layernorm",
}  # fmt: skip
_GEMMA_NAMES = _NAMES | {
    "post_attention_norm": "post_attention_layernorm",
    "ffn_norm": "pre_feedforward_layernorm",
    "post_ffw_norm": "post_feedforward_layernorm",
}
_LINEAR = {"rope_scaling": {"rope_type": "linear", "factor": 4.0}}
_LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 32}
_GEMMA = {"sliding_window": 9, "rope_local_base_freq": 10_000.0}
_CONFIGS = {
    "llama3": {"rope_scaling": {"rope_type": "llama3", **_LLAMA3}},
    "stretched llama": _LINEAR,
    "gemma3": _GEMMA | _LINEAR | {"query_pre_attn_scalar": 32},
    "capped gemma3": _GEMMA
    | {"query_pre_attn_scalar": 16, "sliding_window_pattern": 2, "final_logit_softcapping": 2.0},
}


def in_transformers(file, config):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    name, state = file.keys["general.architecture"], {}
    head = file.keys[f"{name}.attention.key_length"]
    for tensor, x in decoders.weights_of(bytes(file)).items():
        *layer, part, kind = tensor.split(".")
        if name == "llama" and part in ("attn_q", "attn_k"):  # its converter makes twins neighbours
            x = x.reshape(-1, head // 2, 2, 64).swapaxes(1, 2).reshape(x.shape)
        if own := (_GEMMA_NAMES if name == "gemma3" else _NAMES).get(part):
            prefix = f"model.layers.{layer[1]}." if layer else ""
            state[f"{prefix}{own}.{kind}"] = torch.tensor(x - (name == "gemma3" and "norm" in part))
    config = transformers.AutoConfig.for_model(
        name.replace("gemma3", "gemma3_text"), vocab_size=264, hidden_size=64, intermediate_size=96, head_dim=head,
        num_hidden_layers=file.keys[f"{name}.block_count"], num_attention_heads=4, num_key_value_heads=2,
        rms_norm_eps=1e-5, rope_theta=50_000.0, tie_word_embeddings=False, **config,
    )  # fmt: skip
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.load_state_dict({"lm_head.weight": state["model.embed_tokens.weight"]} | state)
    return model(torch.tensor([TOKENS])).logits[0].detach().numpy()


@pytest.mark.parametrize("case", decoders.CASES)
def test_each_architecture_agrees_with_transformers(case):
    file = decoders.CASES[case]()
    ours = pineon.language.load(bytes(file)).logits(TOKENS)
    np.testing.assert_allclose(ours, in_transformers(file, _CONFIGS.get(case, {})), atol=0.01)  # by the float16 cache


@pytest.mark.parametrize("case", decoders.CASES)
def test_each_architecture_agrees_with_llama_cpp(case, tmp_path):
    path = decoders.CASES[case]().save(tmp_path / "model.gguf")
    theirs = language_files.their_logits(path, TOKENS, 264)
    np.testing.assert_allclose(pineon.language.load(path).logits(TOKENS), theirs, atol=0.03)  # its attention is in fp16


def divergence(exact, logits, leaving_worst=0):
    exact, logits = (x - np.logaddexp.reduce(x, 1, float, keepdims=True) for x in (exact, logits))
    return np.sort((np.exp(exact) * (exact - logits)).sum(1))[: len(exact) - leaving_worst].mean()


@pytest.mark.parametrize("encoding", gguf_files.ENCODINGS)
def test_each_encoding_is_as_close_to_exact_arithmetic_as_llama_cpp(encoding, tmp_path):
    file = gguf_files.decoder("qwen3", encoding, width=256, inner=256, head=64)
    path, exact = file.save(tmp_path / "model.gguf"), decoders.logits(file, TOKENS)
    theirs = divergence(exact, language_files.their_logits(path, TOKENS, 264))
    assert divergence(exact, pineon.language.load(path).logits(TOKENS)) < max(1.1 * theirs, 1e-4) < 0.01


@pytest.mark.parametrize("kind", ["q8_0", "q4_0", "q4_k_m"])
def test_smollm2_answers_and_is_as_close_to_float_arithmetic_as_llama_cpp(kind, tmp_path):
    model = pineon.language.load(path := language_files.path(f"smollm2.{kind}.gguf"))
    assert "Paris" in model.chat(QUESTION, temperature=0, max_tokens=20).text
    passages = [model.encode(text) for text in PASSAGES]
    language_files.quantize(path, "f32", floats := tmp_path / "floats.gguf")
    exact = np.concatenate([*map(pineon.language.load(floats).logits, passages)])
    floats.unlink()
    both = [*map(model.logits, passages)], [language_files.their_logits(path, each, 49152) for each in passages]
    # The model is on a knife's edge after "Dear Sir". In Q4_0, an epsilon 0.6% larger takes llama.cpp from 0.15 to 9.7,
    # and rounding rows to 14 bits rather than 8 still gives anything in that range.
    ours, theirs = (divergence(exact, np.concatenate(logits), leaving_worst=1) for logits in both)
    print(f"{kind}: {ours:.5f}, and llama.cpp {theirs:.5f}, over {len(exact)} tokens")
    assert ours < 1.1 * theirs < 0.01


def test_smollm2s_greedy_text_is_that_of_transformers():
    ours, transformers = language_files.path("smollm2.f16.gguf"), pytest.importorskip("transformers")
    messages = [{"role": "user", "content": "Why is the sky blue?"}]
    tokenizer = transformers.AutoTokenizer.from_pretrained(language_files.SMOLLM2)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(language_files.SMOLLM2)
    theirs = model.generate(prompt, do_sample=False, max_new_tokens=32)[0, prompt.shape[1] :]
    answer = pineon.language.load(ours).chat(messages, temperature=0, max_tokens=32)
    assert (answer.text, answer.prompt_tokens) == (tokenizer.decode(theirs), prompt.shape[1])


@pytest.mark.parametrize(
    "name", ["Qwen-Qwen3-0.6B", "Qwen-Qwen2.5-7B-Instruct", "meta-llama-Llama-3.2-3B-Instruct", "google-gemma-2-2b-it"]
)
def test_published_templates_give_the_text_of_transformers(name):
    source = language_files.sample(f"templates/{name}.jinja").read_text()
    render = pytest.importorskip("transformers.utils.chat_template_utils").render_jinja_template
    call = {"type": "function", "function": {"name": "light", "arguments": {"room": "<salón>"}}}
    messages = [*QUESTION, {"role": "assistant", "content": "<think>\nHm\n</think>\n\n[1] Paris <3"}, *QUESTION]
    tools = [{"type": "function", "function": {"name": "light", "description": "Where's <é>?"}}] * ("tools" in source)
    if tools:
        messages += [{"role": "assistant", "content": "", "tool_calls": [call]}, {"role": "tool", "content": "[on]"}]
    keys = {"tokenizer.chat_template": source, "tokenizer.ggml.add_bos_token": False, "llama.context_length": 4096}
    model = pineon.language.load(bytes(gguf_files.decoder().but(keys)))
    theirs, _ = render([messages], tools or None, chat_template=source, add_generation_prompt=True, bos_token="<s>")
    assert [model.decode(model.chat(messages, tools=tools)._tokens)] == theirs
