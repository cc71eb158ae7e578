"""Writes down English speech with Whisper tiny: python transcribe.py encoder.onnx decoder.onnx vocab.json speech.wav

The models are the encoder and the merged decoder that `optimum-cli export onnx -m openai/whisper-tiny FOLDER` writes.
That command comes with `pip install "optimum[onnx]"`.
"""

import json
import sys
import wave
from pathlib import Path

import numpy as np
import pineon

RATE, FRAME, HOP, BANDS, WINDOW = 16000, 400, 160, 80, 30 * 16000
START, END, NO_SPEECH, MOST_TOKENS = 50258, 50257, 50362, 440
PROMPT = [START, 50259, 50359, 50363]  # English, transcribe, no timestamps


def read_samples(path):
    with wave.open(path) as file:
        if file.getsampwidth() != 2:
            sys.exit(f"{path} has {8 * file.getsampwidth()}-bit samples, and this example reads 16-bit ones")
        channels, rate = file.getnchannels(), file.getframerate()
        samples = np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, channels).mean(axis=1) / 32768
    length = len(samples) * RATE // rate
    return samples if rate == RATE or not length else np.fft.irfft(np.fft.rfft(samples), length) * RATE / rate


def mel_filters():
    """Triangles of equal area, spaced evenly up to 1 kHz and geometrically above."""
    growth = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / growth, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(growth * (mels - 15)))
    hertz = np.fft.rfftfreq(FRAME, 1 / RATE)
    return np.array([np.interp(hertz, edges[n : n + 3], [0, 2 / (edges[n + 2] - edges[n]), 0]) for n in range(BANDS)])


def log_mel(samples):
    padded = np.pad(np.pad(samples, (0, WINDOW - len(samples))), FRAME // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME)[:-1:HOP] * np.hanning(FRAME + 1)[:-1]
    levels = np.log10(np.maximum(mel_filters() @ np.abs(np.fft.rfft(frames)).T ** 2, 1e-10))
    return np.float32([np.maximum(levels, levels.max() - 8) / 4 + 1])


def tokens_of(heard, decoder):
    caches = {y.name: y.name.replace("present", "past_key_values") for y in decoder.outputs[1:]}
    empty = {x.name: np.zeros((1, x.shape[1], 0, x.shape[3]), np.float32) for x in decoder.inputs if "past" in x.name}
    feed = {"input_ids": np.int64([PROMPT]), "encoder_hidden_states": heard, "use_cache_branch": np.array([False])}
    results = decoder.run(feed | empty)
    odds = np.exp(results["logits"][0, 0] - results["logits"][0, 0].max())
    if odds[NO_SPEECH] > 0.6 * odds.sum():  # it would make up a word or a tag
        return

    # What it has said so far grows with each token, and the session feeds it back. What it heard stays the same.
    session = decoder.session(feedback={y: x for y, x in caches.items() if "decoder" in x})
    feed |= {x: results[y] for y, x in caches.items() if "encoder" in x} | {"use_cache_branch": np.array([True])}
    said = {x: results[y] for y, x in caches.items() if "decoder" in x}
    for _ in range(MOST_TOKENS):
        token = results["logits"][0, -1, : END + 1].argmax()
        if token == END:
            return
        yield token
        results, said = session.run(feed | said | {"input_ids": np.int64([[token]])}), {}


def text_of(tokens, vocabulary):
    """The vocabulary spells bytes as printable characters: the others stand, in order, from U+0100."""
    hidden = [byte for byte in range(256) if chr(byte).isspace() or not chr(byte).isprintable()]
    pieces = {token: piece for piece, token in vocabulary.items()}
    spelled = "".join(pieces[token] for token in tokens).translate(dict(enumerate(hidden, 256)))
    return spelled.encode("latin-1").decode(errors="replace").strip()


encoder_path, decoder_path, vocabulary_path, speech_path = sys.argv[1:]
encoder, decoder = pineon.load(encoder_path), pineon.load(decoder_path)
vocabulary, samples = json.loads(Path(vocabulary_path).read_bytes()), read_samples(speech_path)
for start in range(0, len(samples), WINDOW):
    print(text_of(tokens_of(encoder(log_mel(samples[start : start + WINDOW])), decoder), vocabulary))
