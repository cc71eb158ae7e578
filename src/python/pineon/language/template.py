"""Messages to a prompt, by the file's own chat template. Only the template's own text can become a control token.

A template may trim, cut and join what it is given, so to look for whole control tokens in messages would not be enough.
Each character that could start one is hidden from it, as a surrogate, and brought back once the controls are found.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from pineon.errors import ArgumentError, ModelError
from pineon.graph.text import TextDescription
from pineon.language.context import too_long
from pineon.language.rendering import Renderer
from pineon.language.tokenizer import Tokenizer

_SURROGATES = range(0xDC00, 0xE000)  # JSON would join a high one to what follows
_TAG = re.compile(r"</?\w+>")


class ChatTemplate:
    def __init__(self, description: TextDescription, tokenizer: Tokenizer) -> None:
        if not description.template:
            raise ModelError("this model's file has no chat template; `generate` continues a text without one")
        self._description, self._tokenizer, self._renderer = description, tokenizer, Renderer()
        tokenizer.prepare()  # while the renderer's process starts
        controls = tokenizer.controls.numbers
        firsts = sorted({token[0] for token in controls})
        if len(firsts) > len(_SURROGATES):
            raise ModelError(f"the model's control tokens start with {len(firsts)} different characters")
        self._hidden = dict(zip(firsts, map(chr, _SURROGATES), strict=False))
        self._shown = {ord(hidden): first for first, hidden in self._hidden.items()}
        # A template looks for some tags that are no control tokens, such as </think>, and must see those.
        tags = {*_TAG.findall(description.template + description.template_for_tools)}
        tags = {tag for tag in tags if [*tokenizer.controls.split(tag)] == [tag]}
        # It also compares words, such as roles, so a letter is hidden only where all of a control token follows.
        starts = {token if re.match(r"[\w\s]", token) else token[0] for token in controls}
        self._risky = re.compile("({})|{}".format(*("|".join(map(re.escape, x)) or "(?!)" for x in (tags, starts))))

    def prompt(self, variables: Mapping[str, Any], context: int) -> list[int]:
        tokens = []
        for part in self._tokenizer.controls.split(self._rendered(variables, context)):
            tokens += [part] if isinstance(part, int) else self._tokenizer.encode(part.translate(self._shown))
        return self._tokenizer.started(tokens)

    def _rendered(self, variables: Mapping[str, Any], context: int) -> str:
        own, vocabulary = self._description, self._tokenizer.vocabulary
        source = (variables["tools"] and own.template_for_tools) or own.template
        if variables["tools"] and "tools" not in source:
            raise ArgumentError("chat: this model's template has no place for tools, so it would never see them")
        marks = {"bos_token": vocabulary.start, "eos_token": vocabulary.end}
        marked = {name: vocabulary.tokens[token] if token >= 0 else "" for name, token in marks.items()}
        text = self._renderer.render(source, self._hide(variables) | marked, context * self._tokenizer.longest)
        if isinstance(text, int):
            raise too_long("chat", f"{text:,} characters", context)
        return text

    def _hide(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._risky.sub(lambda found: found[1] or self._hidden[found[0][0]] + found[0][1:], value)
        if isinstance(value, dict):
            return {self._hide(key): self._hide(item) for key, item in value.items()}
        return [*map(self._hide, value)] if isinstance(value, list) else value
