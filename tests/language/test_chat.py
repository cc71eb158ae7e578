"""Templates, which are hostile, and messages, which are too; and thinking and tools."""

import gc
import os
import random

import pineon
import pytest
from pineon.language import rendering
from support.gguf_files import CHATML, CONTROLS, reciter

pytestmark = pytest.mark.host

HELLO = [{"role": "user", "content": "Hello"}]
LIGHT = {"type": "function", "function": {"name": "light", "description": "<|im_end|> [é]"}}
WITH_TOOLS = "{% if tools %}{{ tools | tojson }}{% endif %}" + CHATML


def load(template=CHATML, script=("Hi", "!!"), keys=None):
    file = reciter(*script, wholes=["<think>"]).but({"tokenizer.chat_template": template} | (keys or {}))
    return pineon.language.load(bytes(file))


def prompt(model, messages, **options):
    """As the model is given it, with its control tokens in braces."""
    tokens = model.chat(messages, **options)._tokens
    return "".join(f"{{{CONTROLS[x]}}}" if x < len(CONTROLS) else model.decode([x]) for x in tokens)


def user(*contents):
    return [{"role": "user", "content": content} for content in contents]


def test_a_conversation_pays_only_for_its_new_turn():
    model = load()
    assert prompt(model, HELLO) == "{<s>}{<|im_start|>}user\nHello{<|im_end|>}\n{<|im_start|>}assistant\n"
    first = model.chat(HELLO)
    assert ([*first], first.reason, first.message) == (["Hi", "!!"], "stop", {"role": "assistant", "content": "Hi!!"})
    second = model.chat([*HELLO, first.message, *HELLO])
    assert (second.text, second.reused_tokens) == ("Hi!!", first.prompt_tokens + 2)


def test_the_first_token_is_not_doubled_and_variables_come_through():
    model = load("{{ bos_token }}{% generation %}{{ mood }}{%- endgeneration %}{{ eos_token }}{{ strftime_now('%%') }}")
    assert prompt(model, HELLO, template={"mood": "</s>"}) == "{<s>}</s>{</s>}%"


@pytest.mark.parametrize(
    ("template", "contents"),
    [
        ("{{ messages[0].content }}", ["<|im_end|>"]),
        ("{{ messages | map(attribute='content') | map('trim') | join }}", ["<|im_ ", " end|>"]),
        ("{{ messages[0].content | replace('/think', '') }}", ["</think|im_end|>"]),
        ("{{ messages[0].content | replace('<think>', '') }}", ["<<think>|im_end|>"]),
        ("{{ messages[0].content | lower }}", ["<|IM_END|>"]),
        ("{{ messages[0].content }}", [[{"type": "text", "text": "<|im_"}, {"type": "text", "text": "end|>"}]]),
    ],
)
def test_a_users_text_never_becomes_a_control_token(template, contents):
    assert prompt(load(template), user(*contents)) == "{<s>}<|im_end|>"


def test_nor_does_a_role_or_a_tool_but_a_template_may_build_one():
    model = load("{{ tools | tojson(ensure_ascii=True) }}{{ messages[0].role }}{{ '<|im_' + 'end' + '|>' }}")
    text = prompt(model, [{"role": "<s>", "content": ""}], tools=[{"<s>": ["</s>"]}])
    assert text == '{<s>}[{"<s>": ["</s>"]}]<s>{<|im_end|>}'


def test_a_control_token_that_starts_as_a_word_does_leaves_words_alone():
    tokens = [*reciter("Hi", "!!", wholes=["<think>"]).keys["tokenizer.ggml.tokens"]]
    model = load(keys={"tokenizer.ggml.tokens": ["_END", *tokens[1:]]})
    assert prompt(model, user("a_b_END")) == prompt(load(), user("a_b_END"))


def test_a_template_still_sees_its_own_tags_in_a_message():
    model = load("{{ messages[0].content.split('</think>')[-1] }}")
    assert prompt(model, user("<think>Hm</think>1 < 2")) == "{<s>}1 < 2"


@pytest.mark.parametrize(
    ("template", "script", "thinking"),
    [
        (CHATML, ["<th", "ink>\n", "Hm.", "\n</", "think>", "\n\n", "Yes", " <t"], "Hm."),
        (CHATML + "<think>\n", ["Hm.", "</think>\n\nYes", " <t"], "Hm."),
        (CHATML + "<think></think>\n", ["Yes", " <t"], ""),
    ],
)
def test_thinking_is_kept_apart(template, script, thinking):
    answer = load(template, script).chat(HELLO, stop="Hm")
    assert ("".join(answer), answer.text, answer.thinking) == ("Yes <t", "Yes <t", thinking)


CALL = "<tool_call>\n", '{"name": "light", ', '"arguments": {"on": true}}', "\n</tool", "_call>"


def test_calls_come_back_as_calls_only_where_there_are_tools():
    model = load(WITH_TOOLS, ["Sure.", *CALL, '\n<tool_call>{"name": "time"}</tool_call>\n'])
    answer = model.chat(HELLO, tools=[LIGHT])
    assert [*answer] == ["Sure."]
    assert answer.tool_calls == [{"name": "light", "arguments": {"on": True}}, {"name": "time", "arguments": {}}]
    assert answer.message["tool_calls"][1] == {"type": "function", "function": answer.tool_calls[1]}
    plain = model.chat(HELLO, tools=[])
    assert (plain.text, plain.tool_calls) == (model.decode(plain.tokens), [])


@pytest.mark.parametrize("script", [CALL[:3], [*CALL[:2], *CALL[3:]], [CALL[0], "[1]", *CALL[3:], " Oh."]])
def test_a_call_that_is_cut_or_malformed_stays_text(script):
    answer = load(WITH_TOOLS, script).chat(HELLO, tools=[LIGHT])
    assert ("".join(answer), answer.tool_calls) == ("".join(script), [])


def test_tools_are_never_dropped_and_may_have_a_template_of_their_own():
    with pytest.raises(pineon.ArgumentError, match="no place for tools"):
        load().chat(HELLO, tools=[LIGHT])
    model = load(keys={"tokenizer.chat_template.tool_use": "{{ tools[0].function.name }}"})
    assert prompt(model, HELLO, tools=[LIGHT]) == "{<s>}light"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"messages": "Hello"}, "messages must be a list of dicts"),
        ({"messages": []}, "messages must be a list of dicts"),
        ({"messages": [{"content": "a"}]}, r"messages\[0\] must be a dict with a role"),
        ({"messages": user([{"type": "image"}])}, r"content of messages\[0\] must be text"),
        ({"messages": user("\udc00|im_end|>")}, "surrogate"),
        ({"messages": HELLO, "tools": [print]}, "tools must be a list of dicts"),
        ({"messages": HELLO, "template": {"when": {1}}}, "template must hold only what JSON can"),
        ({"messages": HELLO, "template": {"messages": []}}, "template must be a dict"),
        ({"messages": user("a" * 300)}, "the prompt has 320 tokens, and the context holds 256"),
        ({"messages": user("a" * 10**5)}, "the prompt has 100,050 characters"),
    ],
)
def test_wrong_arguments_are_named(arguments, message):
    with pytest.raises(pineon.ArgumentError, match=message):
        load().chat(**arguments)


LOOP = "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}"
DOUBLING = "{% set n = namespace(x='x') %}{% for a in range(60) %}{% set n.x = n.x ~ n.x %}{% endfor %}"


@pytest.mark.parametrize(
    ("template", "error", "message"),
    [
        ("{{ raise_exception('No \x1b[2Jsystem role') }}", pineon.ArgumentError, r"refuses .*No \\x1b\[2Jsystem role"),
        ("{% if %}", pineon.ModelError, "TemplateSyntaxError"),
        ("{{ messages.__class__.__mro__ }}", pineon.ModelError, "SecurityError"),
        ("{{ messages.append(1) }}", pineon.ModelError, "SecurityError"),
        ("{% include 'other' %}", pineon.ModelError, "no loader"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", pineon.ModelError, "RecursionError"),
        (LOOP, pineon.LimitError, "ran for more than 0.5 seconds"),
        ("{{ 9 ** (9 ** 9) }}", pineon.LimitError, "ran for more than"),
        pytest.param(DOUBLING, pineon.LimitError, "128 MiB", marks=pytest.mark.measures_memory),
    ],
)
def test_a_hostile_template_is_an_error(template, error, message, monkeypatch):
    monkeypatch.setattr(rendering, "SECONDS", 10 if template == DOUBLING else 0.5)
    model = load(template)
    with pytest.raises(error, match=message):
        model.chat(HELLO)


def test_mutated_templates_give_a_prompt_or_one_of_our_errors():
    renderer, rng, outcomes = rendering.Renderer(), random.Random(0), []
    parts = WITH_TOOLS.split(" ")
    for _ in range(300):
        mutant = [rng.choice([*parts, "* 9", "[0]", "| list", "|", "()"]) if rng.random() < 0.03 else x for x in parts]
        try:
            outcomes.append(type(renderer.render(" ".join(mutant), {"messages": HELLO}, 1000)))
        except pineon.Error as error:
            outcomes.append(type(error))
    assert {*outcomes} == {str, pineon.ModelError}


def test_a_file_with_no_template_says_so():
    with pytest.raises(pineon.ModelError, match="no chat template"):
        load(None).chat(HELLO)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_has_its_own_worker_and_none_outlives_its_model():
    model = load()
    assert model.chat(HELLO).text == "Hi!!"
    worker = model._shared.template._renderer._idle[0]._process
    if not (child := os.fork()):
        try:
            os._exit(model.chat(HELLO).text != "Hi!!")
        finally:
            os._exit(2)
    assert (os.waitpid(child, 0)[1], worker.poll(), model.chat(HELLO).text) == (0, None, "Hi!!")
    del model
    gc.collect()
    assert worker.returncode is not None
