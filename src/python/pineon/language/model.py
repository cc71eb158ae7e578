"""`load` and `LanguageModel`."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from pineon.cache import Folder, folder_of
from pineon.errors import ArgumentError, LimitError, ModelError
from pineon.graph.limits import Limits, over_limit
from pineon.graph.text import TextDescription, Vocabulary, trained_context
from pineon.language.answer import Answer
from pineon.language.context import Context, Progress, in_batches, too_long
from pineon.language.sampling import Sampling
from pineon.language.tokenizer import Tokenizer
from pineon.language.transcript import THINK, TOOL_CALL, Transcript
from pineon.machine import thread_count
from pineon.model import Model
from pineon.native.types import FLOAT32, INT64, Array
from pineon.shapes.arguments import integer, items_of, shown
from pineon.source import FileSource, PathOrBytes, Reading

if TYPE_CHECKING:
    from pineon.language.template import ChatTemplate

_DEFAULT_LIMITS = Limits()
_TAIL = 8  # tokens, which hold the tag that a prompt may end with


def load(
    source: PathOrBytes,
    *,
    context: int = 4096,
    threads: int | None = None,
    limits: Limits = _DEFAULT_LIMITS,
    cache: Folder = None,
) -> LanguageModel:
    """Reads a GGUF file. A prompt and its answer may have `context` tokens, or as many as the model was trained for."""
    context = integer("load", "context", context)
    thread_count("load", threads)
    shared = _Shared(FileSource(source, "exact", limits, folder_of("load", cache)), threads)
    return LanguageModel(shared, min(context, trained_context(shared.model.metadata)))


def _check_format(source: FileSource) -> None:
    from pineon.formats.identify import is_gguf, mistaken_for_model

    if not is_gguf(data := source.file.data):
        raise ModelError(f"this is not a GGUF file: {mistaken_for_model(data) or 'pineon.load reads ONNX and TFLite'}")


def _description_of(source: FileSource) -> TextDescription:
    from pineon.formats.gguf.vocabulary import read_text_description

    return read_text_description(source.file.data, source.bounds)


class _Shared:
    """What all of a model's conversations have in common."""

    def __init__(self, source: FileSource, threads: int | None) -> None:
        source.note("is GGUF", functools.partial(_check_format, source))
        self.source, self.model = source, Model(source, threads=threads)
        vocabulary, *rest = source.note("text", functools.partial(_description_of, source))
        self.description = TextDescription(Vocabulary(*vocabulary), *rest)
        self.size = len(self.description.vocabulary.tokens)
        if (rows := self.model.outputs[0].shape) != (1, self.size):
            raise ModelError(f"the file lists {self.size} tokens, and its logits have the shape {rows}")
        self.tokenizer = Tokenizer(self.description.vocabulary)
        try:
            self.sampling = Sampling().given("the file's sampling", dict(self.description.sampling))
        except ArgumentError as error:
            raise ModelError(str(error)) from None

    @functools.cached_property
    def scorer(self) -> Model:
        return Model(self.source, threads=self.model.threads, reading=Reading(("all_logits",)))

    @functools.cached_property
    def template(self) -> ChatTemplate:
        from pineon.language.template import ChatTemplate

        return ChatTemplate(self.description, self.tokenizer)

    def new_context(self, length: int) -> Context:
        session, weights, most = self.model.session(), self.description.weight_bytes, self.source.bounds.memory
        each = self.description.token_bytes
        if weights + length * each > most:
            raise LimitError(
                f"the weights take {weights:,} bytes and a context of {length:,} tokens takes {length * each:,}, and "
                f"Limits.memory is {most:,}; there is room for a context of {(most - weights) // each:,}"
            )
        return Context(session, length)


class LanguageModel:
    """One conversation with a model; get one from `load`. It keeps what it has computed of the last call's tokens."""

    def __init__(self, shared: _Shared, context: int) -> None:
        self.context = context
        self.threads, self.cached, self.metadata = shared.model.threads, shared.model.cached, shared.model.metadata
        self._shared, self._tokenizer, self._context = shared, shared.tokenizer, shared.new_context(context)

    def session(self) -> LanguageModel:
        """Another conversation over the same weights."""
        return LanguageModel(self._shared, self.context)

    def encode(self, text: str) -> list[int]:
        """It adds no special token, and finds none in the text."""
        if not isinstance(text, str):
            raise ArgumentError(f"encode: text must be a str, not {type(text).__name__}")
        return self._tokenizer.encode(text)

    def decode(self, tokens: Sequence[int] | Array) -> str:
        return self._tokenizer.decode(self._checked_tokens("decode", tokens))

    def logits(self, tokens: Sequence[int] | Array) -> Array:
        """float32 (tokens, vocabulary): for each token, the scores of the next. It leaves the conversation alone."""
        listed, bounds = self._checked_tokens("logits", tokens), self._shared.source.bounds
        self._check_fits("logits", listed)
        if (size := len(listed) * self._shared.size * FLOAT32.itemsize) > bounds.memory:
            raise over_limit(f"the memory in bytes for the logits of {len(listed)} tokens", size, "memory", bounds)
        logits, done = np.empty((len(listed), self._shared.size), FLOAT32), 0
        session = self._shared.scorer.session()
        for batch in in_batches(listed):
            session.run({"tokens": np.array([batch], INT64)}, out={"all_logits": logits[done : done + len(batch)]})
            done += len(batch)
        return logits

    def generate(
        self, text_or_tokens: str | Sequence[int] | Array, *, progress: Progress | None = None, **sampling: Any
    ) -> Answer:
        """Continues a text. `progress(done, total)` is told of the prompt's tokens as they are computed."""
        options = self._shared.sampling.given("generate", sampling)
        if not isinstance(text_or_tokens, str):
            prompt = self._checked_tokens("generate", text_or_tokens)
        elif len(text_or_tokens) > self.context * self._tokenizer.longest:
            raise too_long("generate", f"{len(text_or_tokens):,} characters", self.context)
        else:
            prompt = self._tokenizer.started(self._tokenizer.encode(text_or_tokens))
        return self._answer("generate", prompt, options, Transcript(options.stop), progress)

    def chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        template: Mapping[str, Any] | None = None,
        progress: Progress | None = None,
        **sampling: Any,
    ) -> Answer:
        """Answers the last of the messages. `template` holds further variables for the file's chat template."""
        from pineon.language.messages import template_variables

        options = self._shared.sampling.given("chat", sampling)
        variables = template_variables(messages, tools, template)
        prompt = self._shared.template.prompt(variables, self.context)
        is_thinking = self._tokenizer.decode(prompt[-_TAIL:]).rstrip().endswith(THINK)
        tags = [THINK, TOOL_CALL] if variables["tools"] else [THINK]
        return self._answer("chat", prompt, options, Transcript(options.stop, tags, THINK * is_thinking), progress)

    def __repr__(self) -> str:
        return f"<pineon.language.LanguageModel {self.metadata['general.architecture']}, context {self.context}>"

    def _answer(
        self, caller: str, prompt: list[int], sampling: Sampling, transcript: Transcript, progress: Progress | None
    ) -> Answer:
        if not prompt:
            raise ArgumentError(f"{caller}: the prompt is empty, and this model has no token to start a text with")
        if progress is not None and not callable(progress):
            raise ArgumentError(f"{caller}: progress must be a function of two numbers, not {shown(progress)}")
        self._check_fits(caller, prompt)
        return Answer(self._context, self._tokenizer, prompt, sampling, transcript, progress, caller == "chat")

    def _check_fits(self, caller: str, tokens: list[int]) -> None:
        if len(tokens) > self.context:
            raise too_long(caller, f"{len(tokens):,} tokens", self.context)

    def _checked_tokens(self, caller: str, tokens: object) -> list[int]:
        if (items := items_of(tokens)) is None:
            raise ArgumentError(f"{caller}: tokens must be a list of integers, not {shown(tokens)}")
        size = self._shared.size
        for place, token in enumerate(items):
            if isinstance(token, bool) or not isinstance(token, numbers.Integral) or not 0 <= int(token) < size:
                raise ArgumentError(f"{caller}: tokens[{place}] must be from 0 to {size - 1}, not {shown(token)}")
        return [*map(int, items)]
