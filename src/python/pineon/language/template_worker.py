"""The process in which a chat template runs. It reads a line of JSON, and answers with one.

Jinja's sandbox keeps a template from Python's objects, but not from endless loops or from asking for all the memory.
Only a process of its own can be held to limits on those. It imports nothing of pineon.
"""

from __future__ import annotations

import functools
import json
import re
import resource
import signal
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import Template
from jinja2.sandbox import ImmutableSandboxedEnvironment

# `transformers` has this tag to mark what a model is trained on. It changes no text.
_GENERATION = re.compile(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})")


class Refusal(Exception):
    """The template's own objection to the messages."""


def _refuse(message: object) -> NoReturn:
    raise Refusal(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own escapes for HTML. Nothing is made ASCII, since the characters that hide marks must come through."""
    return json.dumps(value, ensure_ascii=False, **options)


@functools.cache
def _compiled(source: str) -> Template:
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"])
    jinja.filters["tojson"] = _to_json
    jinja.globals |= {"raise_exception": _refuse, "strftime_now": lambda format: time.strftime(format)}
    return jinja.from_string(_GENERATION.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true") + tag[3], source))


def _outcome(source: str, variables: dict[str, Any], longest: int) -> tuple[str, str | int]:
    try:
        text = _compiled(source).render(variables)
    except Refusal as refusal:
        return "refused", str(refusal)[:1000]
    except MemoryError:
        return "exhausted", ""
    except Exception as error:  # a template can raise whatever Python's operators and methods can
        return "failed", f"{type(error).__name__}: {error}"[:1000]
    return ("text", text) if len(text) <= longest else ("long", len(text))


def main(seconds: float, memory: int) -> None:
    wanted = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + memory
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (min(wanted if each < 0 else each for each in (wanted, *limits)), limits[1]))
    for line in sys.stdin:
        signal.setitimer(signal.ITIMER_PROF, seconds)  # of the CPU's time. Its signal ends the process
        print(json.dumps(_outcome(*json.loads(line))), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
