"""Checks what a caller gives a chat, and makes it the plain data that a template expects."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from pineon.errors import ArgumentError
from pineon.language.tokenizer import check_unicode
from pineon.shapes.arguments import items_of, shown

_OURS = "messages", "tools", "bos_token", "eos_token"


def template_variables(messages: object, tools: object, more: object) -> dict[str, Any]:
    more = {} if more is None else more
    if not isinstance(more, Mapping) or not all(isinstance(name, str) and name not in _OURS for name in more):
        raise ArgumentError(f"chat: template must be a dict of the template's further variables, not {shown(more)}")
    if not (listed := items_of(messages)):
        raise ArgumentError(f"chat: messages must be a list of dicts with a role and content, not {shown(messages)}")
    variables = {"add_generation_prompt": True, **_plain("template", dict(more))}
    variables["messages"] = _plain("messages", [_message(number, each) for number, each in enumerate(listed)])
    if tools is not None:
        if (functions := items_of(tools)) is None or not all(isinstance(each, Mapping) for each in functions):
            raise ArgumentError(f"chat: tools must be a list of dicts that describe functions, not {shown(tools)}")
        variables["tools"] = _plain("tools", [*map(dict, functions)]) or None
    return {"tools": None} | variables


def _message(number: int, message: object) -> dict[str, Any]:
    if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
        raise ArgumentError(f"chat: messages[{number}] must be a dict with a role and content, not {shown(message)}")
    content = message.get("content")
    if content is None and message.get("tool_calls"):
        content = ""
    elif isinstance(content, list) and all(isinstance(x, Mapping) and isinstance(x.get("text"), str) for x in content):
        content = "".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise ArgumentError(f"chat: the content of messages[{number}] must be text, not {shown(content)}")
    return {**message, "content": content}


def _plain(name: str, value: object) -> Any:
    try:
        text = json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise ArgumentError(f"chat: {name} must hold only what JSON can: {error}") from None
    check_unicode(text)
    return json.loads(text)
