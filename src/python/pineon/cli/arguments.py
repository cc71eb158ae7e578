"""The commands' options. This imports nothing heavy, so that `--help` is instant."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from pineon import __version__
from pineon.cli import console
from pineon.options import PRECISIONS
from pineon.vision.names import FITS, NORMALIZATIONS, RANGES, TASKS

_EXAMPLES = {
    "run": [
        "pineon run mobilenet.tflite cat.jpg",
        "pineon run selfie_segmentation.tflite me.jpg -o cutout.png",
        "pineon run yolo.onnx holiday/ --labels coco.names -o boxed/",
        "pineon run yolo.onnx clip.mp4 -o boxed.mp4",
        "pineon run yolo.onnx /dev/video0 --json",
        "pineon run yolo.onnx rtsp://camera.local/live --labels coco --classes person,car",
        "rpicam-vid -t 0 -o - | pineon run yolo.onnx - --live",
        "pineon run model.onnx input.npy -o outputs.npz",
    ],
    "chat": [
        'pineon chat smollm2.q4_0.gguf "What is the capital of France?"',
        'pineon chat qwen3.gguf --system "Answer in one sentence." --no-thinking',
        'pineon chat smollm2.q4_0.gguf --system "Sum this up." < notes.txt',
    ],
    "inspect": ["pineon inspect model.tflite", "pineon inspect model.onnx --shape 1x3x480x640"],
    "bench": ["pineon bench model.tflite --threads 4", "pineon bench model.onnx inputs.npz --precision fp16 --profile"],
    "cache": ["pineon cache ~/.cache/pineon", "pineon cache --clear"],
    "info": ["pineon info"],
}
_MODELS = {"run": "an ONNX or TFLite file", "chat": "a GGUF file"}
_EXIT_CODES = "exit codes: 0 done, 1 failed, 2 wrong usage, 3 the model needs what pineon lacks, 130 interrupted"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._negative_number_matcher = re.compile(r"-\.?\d")  # or "-1,1" would pass for an option

    def error(self, message: str) -> NoReturn:
        console.note(f"error: {message}; see {self.prog} --help")
        raise SystemExit(console.USAGE)


def _whole(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of at least {least}")
        return int(text)

    return parse


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"{text!r} is not one number, or three with commas between")
    return numbers


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = RANGES.get(text) or map(float, text.split(","))
    except ValueError:
        low = high = 0
    if not -math.inf < low < high < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number and a greater one, with a comma between")
    return low, high


def _fraction(text: str) -> float:
    if not re.fullmatch(r"[01]\.?|[01]?\.[0-9]+", text) or float(text) > 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return float(text)


def _shape(text: str) -> tuple[str | None, tuple[int, ...]]:
    name, named, sizes = text.rpartition("=")
    return name if named else None, tuple(map(_whole(1), re.split("[x,]", sizes.lower())))


def _size(text: str) -> tuple[int, int]:
    name, sizes = _shape(text)
    if name is not None or len(sizes) > 2:
        raise argparse.ArgumentTypeError(f"{text!r} is not HEIGHTxWIDTH")
    return sizes[0], sizes[-1]


def _classes(text: str) -> list[str | int]:
    words = [word.strip() for word in text.split(",")]
    return [int(word) if re.fullmatch("[0-9]{1,9}", word) else word for word in words]


def _examples(lines: list[str]) -> str:
    return "\n  ".join(["examples:", *lines]) + f"\n\n{_EXIT_CODES}"


def _add_run(run: argparse.ArgumentParser) -> None:
    run.add_argument(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="photos, .npy or .npz files, folders of them; videos, URLs, devices, picamera, or - for a pipe",
    )
    run.add_argument(
        "-o",
        "--output",
        metavar="OUT",
        help="a picture, a video, a .npy or .npz for the raw outputs, or a folder for several",
    )
    run.add_argument("--kernels", action="store_true", help="list the kernels that ran")
    cameras = run.add_argument_group("videos and cameras")
    cameras.add_argument(
        "--live",
        action=argparse.BooleanOptionalAction,
        help="drop stale frames, and reconnect; default: for cameras, RTSP and UDP",
    )
    cameras.add_argument("--camera-size", type=_size, metavar="HxW", help="for a webcam or picamera")
    cameras.add_argument("--camera-rate", type=float, metavar="N", help="in frames a second")
    cameras.add_argument("--camera-format", metavar="NAME", help="such as MJPEG or YUYV; for picamera, YUV420")
    photos = run.add_argument_group("preparing photos")
    photos.add_argument(
        "--normalize",
        choices=NORMALIZATIONS,
        help="pixels as 0 to 255, 0 to 1, -1 to 1, or by ImageNet's statistics; default: as the model shows",
    )
    photos.add_argument("--mean", type=_numbers, metavar="M[,M,M]", help="taken from each pixel, which is 0 to 255")
    photos.add_argument("--std", type=_numbers, metavar="S[,S,S]", help="what each pixel is then divided by")
    colours = photos.add_mutually_exclusive_group()
    colours.add_argument("--bgr", action="store_true", help="the model takes blue first")
    colours.add_argument("--rgb", action="store_true", help="it takes red first, though its family does not")
    photos.add_argument("--fit", choices=FITS, help="default: as its family was trained")
    photos.add_argument("--size", type=_size, metavar="HxW", help="for a model that takes any size")
    answers = run.add_argument_group("reading the outputs")
    answers.add_argument("--task", choices=TASKS, default="auto", help="default: as the model shows")
    answers.add_argument(
        "--labels",
        metavar="FILE",
        help="as text, JSON, YAML, CSV or pbtxt, or coco for COCO's; default: the model's own",
    )
    answers.add_argument(
        "--classes", type=_classes, action="extend", metavar="A,B", help="keep only these, by name or number"
    )
    answers.add_argument("--top", type=_whole(1), default=5, metavar="N", help="classes to print; default 5")
    answers.add_argument("--min-score", type=_fraction, metavar="S", help="for boxes; default 0.3, or the family's own")
    answers.add_argument("--iou", type=_fraction, default=0.45, help="overlap at which boxes merge; default 0.45")
    answers.add_argument("--max-objects", type=_whole(1), metavar="N", help="keep only the best; default: all")
    answers.add_argument(
        "--output-range",
        type=_range,
        metavar="LOW,HIGH",
        help="black and white in a picture that the model makes; default: as its graph shows, or its input's",
    )


def _add_chat(chat: argparse.ArgumentParser) -> None:
    chat.add_argument("prompt", nargs="?", metavar="PROMPT", help="default: a pipe's text, or else a conversation")
    chat.add_argument("--system", metavar="TEXT", help="the system prompt")
    chat.add_argument("--context", type=_whole(1), default=4096, metavar="N", help="the most tokens; default 4096")
    chat.add_argument("--no-thinking", action="store_true", help="ask a model that thinks first to answer at once")
    sampling = chat.add_argument_group("sampling; the defaults are the file's, or else llama.cpp's")
    sampling.add_argument("--max-tokens", type=_whole(1), metavar="N", help="in one answer")
    sampling.add_argument("--temperature", type=float, metavar="T", help="0 always takes the likeliest token")
    sampling.add_argument("--top-k", type=_whole(0), metavar="N", help="keep the N likeliest tokens; 0 keeps all")
    sampling.add_argument("--top-p", type=_fraction, metavar="P", help="keep the likeliest that add up to P")
    sampling.add_argument("--min-p", type=_fraction, metavar="P", help="keep those at least P times the likeliest")
    sampling.add_argument("--repeat-penalty", type=float, metavar="R", help="above 1, recent tokens are less likely")
    sampling.add_argument("--stop", action="append", metavar="TEXT", help="end before this text; it may be repeated")
    sampling.add_argument("--seed", type=_whole(0), metavar="N", help="the same seed gives the same answer")


def parser() -> argparse.ArgumentParser:
    raw = argparse.RawDescriptionHelpFormatter
    top = _Parser(
        prog="pineon",
        description="Runs ONNX, TFLite and GGUF models on a Raspberry Pi.",
        epilog=_examples([lines[0] for lines in _EXAMPLES.values()]),
        formatter_class=raw,
    )
    top.add_argument("--version", action="version", version=f"pineon {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name, help=summary, description=summary, epilog=_examples(_EXAMPLES[name]), formatter_class=raw
        )
        sub.add_argument("--json", action="store_true", help="print one JSON object; or one for each frame or answer")
        if name != "info":
            sub.add_argument("--cache", metavar="FOLDER", help="where compiled models are kept; default: $PINEON_CACHE")
        if name not in ("info", "cache"):
            sub.add_argument("model", metavar="MODEL", help=_MODELS.get(name, "an ONNX, TFLite or GGUF file"))
            sub.add_argument("--threads", type=_whole(1), metavar="N", help="default: one for each core")
        if name not in ("info", "cache", "chat"):
            sub.add_argument("--precision", choices=PRECISIONS, default="exact", help="fp16 needs a Pi 5")
        if name in ("inspect", "bench"):
            shape = "an input's sizes where they are free, such as 1x3x480x640; repeat it for each input"
            sub.add_argument("--shape", type=_shape, action="append", default=[], metavar="[NAME=]SIZES", help=shape)
        return sub

    _add_run(command("run", "run a model on photos, videos or arrays, and print or draw what it finds"))
    _add_chat(command("chat", "ask a language model a question, or hold a conversation"))
    command("inspect", "list a model's inputs, outputs and layers, and anything that cannot be run")
    bench = command("bench", "time a model")
    bench.add_argument("inputs", nargs="?", type=Path, metavar="INPUTS", help="a .npz or .npy file; default: noise")
    bench.add_argument("--runs", type=_whole(1), metavar="N", help="default: as many as fit in two seconds")
    bench.add_argument("--warmup", type=_whole(0), default=2, metavar="N", help="runs that are not timed; default 2")
    bench.add_argument("--profile", action="store_true", help="add each layer's time and kernels")
    cache = command("cache", "list the compiled models in a cache, or remove them")
    cache.add_argument("folder", nargs="?", metavar="FOLDER", help="the same as --cache")
    cache.add_argument("--clear", action="store_true", help="remove them; other files in the folder stay")
    command("info", "describe this machine and the kernels chosen for it, for a bug report")
    return top
