"""examples/satellite.py on synthesised speech, and what it and transcribe.py make of silence."""

import io
import re
import runpy
import subprocess
import sys
import wave
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pineon
import pytest
from support import gguf_files, launcher, packages, voice_files

pytestmark = [pytest.mark.host, pytest.mark.slow]
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/satellite.py"
VOICE_RATE = 22050


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("satellite") / "home"
    packages.lay_out(packages.Job("satellite", "piper", (*packages.PIPER, *packages.WHISPER)), folder)
    return folder


@pytest.fixture(scope="module")
def spoken(home):
    """Makes a microphone's bytes of sentences, and of pauses in seconds."""
    piper = pytest.importorskip("piper")
    voice, even = piper.PiperVoice.load(home / "piper.onnx"), piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)

    def samples(part):
        if isinstance(part, str):
            return np.concatenate([each.audio_float_array for each in voice.synthesize(part, even)])
        return np.zeros(int(part * VOICE_RATE))

    def sound(*parts):
        whole = np.concatenate([*map(samples, (2, *parts, 4))])
        return (np.fft.irfft(np.fft.rfft(whole), len(whole) * 16000 // VOICE_RATE) * 15000).astype("<i2").tobytes()

    return sound


def requests_and_seconds_of_answer(home, sound):
    command = [sys.executable, "-m", "pineon.compat", "--precision", "int8", EXAMPLE, ".", "piper.onnx"]
    done = subprocess.run(command, input=sound, cwd=home, capture_output=True)
    assert done.returncode == 0, done.stderr
    lines = [re.sub(r"[.,?!]", "", line.lower()) for line in done.stderr.decode().splitlines()]
    return lines, len(done.stdout) / 2 / VOICE_RATE


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ":".join(str(Path(each).resolve()) for each in sys.path))
    for name, value in packages.OFFLINE.items():
        monkeypatch.setenv(name, value)


def test_it_wakes_listens_and_answers(home, spoken):
    sound = spoken("Good morning.", 1, "Hey Jarvis.", 0.4, "Turn on the light.")
    requests, seconds = requests_and_seconds_of_answer(home, sound)
    assert requests == ["turn on the light"]
    assert 1 < seconds < 4


def test_a_request_in_the_same_breath_keeps_its_first_word(home, spoken):
    wanted = ["turn on the light", "what time is it", "stop"]
    sound = spoken(*(part for request in wanted for part in (f"Hey Jarvis {request}.", 5)))
    assert requests_and_seconds_of_answer(home, sound)[0] == wanted


def test_silence_gets_no_answer_and_the_next_request_does(home, spoken):
    sound = spoken("Hey Jarvis.", 6, "Hey Jarvis.", 1.5, "Open the door.")
    assert requests_and_seconds_of_answer(home, sound)[0] == ["open the door"]


@pytest.mark.parametrize(
    ("transcripts", "request_"),
    [
        (["Hey Jarvis. [BLANK_AUDIO]"], ""),
        (["Hey, Jervis! (door closes) *sighs* ♪ ♪ ..."], ""),
        (["Well. Pay Jarvis, [MUSIC] call Jarvis."], "call Jarvis.\n"),
        (["Hedge of us stop.", "(beep) stop."], "stop.\n"),
    ],
)
def test_what_whisper_adds_or_misspells(home, spoken, monkeypatch, capsysbinary, transcripts, request_):
    ears = SimpleNamespace(recognize=lambda *_, **__: transcripts.pop(0))
    monkeypatch.setattr("onnx_asr.load_model", lambda *_: ears)
    monkeypatch.setattr(sys, "argv", ["satellite.py", ".", str(home / "piper.onnx")])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(spoken("Hey Jarvis turn on the light."))))
    runpy.run_path(str(EXAMPLE))
    sound, text = capsysbinary.readouterr()
    assert (text.decode(), bool(sound), transcripts) == (request_, bool(request_), [])


def test_a_language_models_first_sentence_is_spoken_before_the_rest_is_made(home, spoken, monkeypatch, capsysbinary):
    model = gguf_files.reciter("It is", " on.", " Any", "thing", " else?").save(home / "mind.gguf")
    sound, events, advance = spoken("Hey Jarvis turn on the light."), [], pineon.language.Answer.advance

    def synthesize(_, sentence):
        events.append([sentence])
        return [SimpleNamespace(audio_int16_bytes=sentence.encode())]

    monkeypatch.setattr("onnx_asr.load_model", lambda *_: SimpleNamespace(recognize=lambda *_, **__: "Jarvis, light"))
    monkeypatch.setattr("piper.PiperVoice.synthesize", synthesize)
    monkeypatch.setattr(pineon.language.Answer, "advance", lambda answer: events.append(advance(answer)) or events[-1])
    monkeypatch.setattr(sys, "argv", ["satellite.py", ".", str(home / "piper.onnx"), str(model)])
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(sound)))
    runpy.run_path(str(EXAMPLE))
    assert events == ["It is", " on.", " Any", ["It is on."], "thing", " else?", "", ["Anything else?"]]
    assert capsysbinary.readouterr().out == b"It is on.Anything else?"


def test_transcribe_writes_nothing_for_silence(tmp_path):
    with wave.open(str(tmp_path / "quiet.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(bytes(96000))
    files = map(voice_files.path, ("whisper_encoder.onnx", "whisper_decoder.onnx", "whisper_vocab.json"))
    assert launcher.python(EXAMPLE.with_name("transcribe.py"), *files, tmp_path / "quiet.wav").stdout == "\n"
