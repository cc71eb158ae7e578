"""Sorts what a model writes, as it comes, into text, thinking and calls of tools."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from typing import Any

THINK, TOOL_CALL = "<think>", "<tool_call>"
_CLOSERS = {THINK: "</think>", TOOL_CALL: "</tool_call>"}


def _split(text: str, marks: Collection[str], is_all: bool) -> tuple[str, str, str]:
    """As `partition`, at the first of the marks. If there is none, the last part is what may yet become one."""
    if found := [(place, mark) for mark in marks if (place := text.find(mark)) >= 0]:
        return text.partition(min(found)[1])
    places = range(max(0, len(text) - max(map(len, marks), default=0)), 0 if is_all else len(text))
    held = next((place for place in places if any(mark.startswith(text[place:]) for mark in marks)), len(text))
    return text[:held], "", text[held:]


def _call_in(text: str) -> dict[str, Any] | None:
    try:
        call = json.loads(text)
        name, arguments = call["name"], call.get("arguments", {})
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return {"name": name, "arguments": arguments} if isinstance(name, str) and isinstance(arguments, dict) else None


class Transcript:
    def __init__(self, stops: Sequence[str], tags: Collection[str] = (), opened: str = "") -> None:
        """It sets apart what is inside the `tags`. The prompt may have `opened` one."""
        self.text = self.thinking = ""
        self.tool_calls: list[dict[str, Any]] = []
        self.has_stopped = False
        self._stops, self._tags, self._open = stops, tags, opened
        self._unsorted = self._unsaid = self._call = ""
        self._follows_tag = False

    def add(self, written: str, is_last: bool) -> str:
        """Gives the new text."""
        self._unsorted += written
        self._sort(is_last)
        if is_last and self._open == TOOL_CALL:  # a call that was cut off is kept as text
            self._unsaid += TOOL_CALL + self._call
        piece, stop, self._unsaid = _split(self._unsaid, self._stops, is_last)
        self.text += piece
        self.has_stopped = bool(stop)
        return piece

    def _sort(self, is_last: bool) -> None:
        while True:
            marks = [_CLOSERS[self._open]] if self._open else self._tags
            content, mark, self._unsorted = _split(self._unsorted, marks, is_last)
            self._keep(content)
            if not mark:
                return
            self._follows_tag = True
            if self._open == TOOL_CALL:
                self._close_call()
            self._open = "" if self._open else mark

    def _keep(self, content: str) -> None:
        if self._open == THINK:
            self.thinking += content
        elif self._open == TOOL_CALL:
            self._call += content
        elif content := content.lstrip() if self._follows_tag else content:
            self._unsaid += content
            self._follows_tag = False

    def _close_call(self) -> None:
        if call := _call_in(self._call):
            self.tool_calls.append(call)
        else:
            self._unsaid += TOOL_CALL + self._call + _CLOSERS[TOOL_CALL]
            self._follows_tag = False
        self._call = ""
