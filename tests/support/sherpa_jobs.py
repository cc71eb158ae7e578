"""What a user does with sherpa-onnx: `python -m support.sherpa_jobs JOB`, as in `package_jobs`."""

import array
import sys
from pathlib import Path

import numpy as np
import sherpa_onnx

from support.package_jobs import answer_with, speech

RATE, THREADS = 16000, 2
TRANSDUCER = {part: f"{part}.onnx" for part in ("encoder", "decoder", "joiner")}


def _seeded_tokens(count, blank):
    Path("tokens.txt").write_text("".join(f"{'<blk>' if n == blank else f't{n}'} {n}\n" for n in range(count)))
    return "tokens.txt"


def voice_detector(model="silero.onnx"):
    config = sherpa_onnx.VadModelConfig(sample_rate=RATE)
    config.silero_vad.model = model
    config.silero_vad.min_silence_duration = 0.1
    return sherpa_onnx.VoiceActivityDetector(config)


def vad():
    detector, segments = voice_detector(), []
    for chunk in np.array_split(speech(), 300):
        detector.accept_waveform(chunk)
    detector.flush()
    while not detector.empty():
        segments.append((detector.front.start, len(detector.front.samples)))
        detector.pop()
    return segments


def _transcribed(recognizer, *clips):
    streams = [recognizer.create_stream() for _ in clips]
    for stream, clip in zip(streams, clips, strict=True):
        stream.accept_waveform(RATE, clip)
    recognizer.decode_streams(streams)
    return [stream.result for stream in streams]


def moonshine():
    recognizer = sherpa_onnx.OfflineRecognizer.from_moonshine_v2("encoder.onnx", "decoder.onnx", "tokens.txt", THREADS)
    return _transcribed(recognizer, speech())[0].text


def parakeet():
    """A batch of two lengths, which the encoder masks."""
    recognizer = sherpa_onnx.OfflineRecognizer.from_transducer(
        **TRANSDUCER, tokens=_seeded_tokens(1025, 1024), num_threads=THREADS, model_type="nemo_transducer"
    )
    return tuple(result.tokens for result in _transcribed(recognizer, speech()[: 3 * RATE], speech()[RATE : 3 * RATE]))


def streaming_recognizer():
    tokens = _seeded_tokens(500, 0)
    return sherpa_onnx.OnlineRecognizer.from_transducer(
        **TRANSDUCER, tokens=tokens, num_threads=THREADS, enable_endpoint_detection=True
    )


def zipformer():
    """Two streams, one of which joins late, so that the batch changes."""
    recognizer = streaming_recognizer()
    streams = [recognizer.create_stream() for _ in range(2)]
    for n, chunk in enumerate(np.array_split(speech()[: 4 * RATE], 40)):
        for stream in streams[: 1 + (n > 20)]:
            stream.accept_waveform(RATE, chunk)
        while ready := [*filter(recognizer.is_ready, streams)] * (n < 20 or n % 8 == 7):
            recognizer.decode_streams(ready)
    return tuple(map(recognizer.tokens, streams))


def piper():
    voice = sherpa_onnx.OfflineTtsVitsModelConfig("voice.onnx", tokens="tokens.txt", noise_scale=0, noise_scale_w=0)
    models = sherpa_onnx.OfflineTtsModelConfig(vits=voice, num_threads=THREADS)
    wish = sherpa_onnx.GenerationConfig()
    wish.phoneme_codepoints, wish.silence_scale = [[*map(ord, "ðə tˈaɪmɚɹ ɪz sˈɛt.")]], 1  # noqa: RUF001
    audio = sherpa_onnx.OfflineTts(sherpa_onnx.OfflineTtsConfig(models)).generate("", wish)
    return array.array("f", audio.samples)  # NumPy's own pickles do not open in an older NumPy


if __name__ == "__main__":
    answer_with(globals()[sys.argv[1].removesuffix("_int8")])
