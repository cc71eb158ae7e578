"""Exports Parakeet TDT with seeded weights, in the three files that sherpa-onnx reads: `make_parakeet.py FOLDER`.

The encoder is `transformers`' FastConformer at the 0.6B model's widths, with 3 of its 24 layers.
"""

from __future__ import annotations

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from transformers import ParakeetEncoder, ParakeetEncoderConfig

LAYERS, WIDTH, MEL_BINS = 3, 1024, 128
TOKENS, DURATIONS, PREDICTOR_LAYERS, PREDICTOR_WIDTH = 1024, 5, 2, 640
METADATA = {
    "model_type": "EncDecRNNTBPEModel", "url": "seeded-tdt", "vocab_size": TOKENS, "feat_dim": MEL_BINS,
    "normalize_type": "per_feature", "subsampling_factor": 8, "pred_rnn_layers": PREDICTOR_LAYERS,
    "pred_hidden": PREDICTOR_WIDTH,
}  # fmt: skip

FreeAxes = dict[str, dict[int, str]]


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        config = ParakeetEncoderConfig(
            hidden_size=WIDTH, num_hidden_layers=LAYERS, num_mel_bins=MEL_BINS, attn_implementation="eager"
        )
        self.conformer = ParakeetEncoder(config)
        for name, values in self.conformer.named_parameters():
            if name.endswith("bias"):  # they start as zeros, which an exporter may drop
                nn.init.normal_(values, std=0.002)
        for layer in self.conformer.subsampling.layers:
            if isinstance(layer, nn.Conv2d):  # or too little of the sound would get past the biases
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, audio_signal: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        is_heard = torch.arange(audio_signal.shape[2]) < length[:, None]
        encoded = self.conformer(audio_signal.transpose(1, 2), is_heard.long()).last_hidden_state
        return encoded.transpose(1, 2), (length + 7) // 8


class Predictor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(TOKENS + 1, PREDICTOR_WIDTH)
        self.lstm = nn.LSTM(PREDICTOR_WIDTH, PREDICTOR_WIDTH, PREDICTOR_LAYERS)

    def forward(self, targets: Tensor, length: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, ...]:
        predicted, state = self.lstm(self.embed(targets).transpose(0, 1), (hidden, cell))
        return predicted.permute(1, 2, 0), length.clone(), *state


class Joiner(nn.Module):
    def __init__(self, encoded: Tensor) -> None:
        """A seeded encoder's frames are much alike. It hears how they differ from these, so that its tokens vary."""
        super().__init__()
        self.heard, self.predicted = nn.Linear(WIDTH, PREDICTOR_WIDTH), nn.Linear(PREDICTOR_WIDTH, PREDICTOR_WIDTH)
        self.heard.weight /= encoded.std(2).mean()
        self.heard.bias.copy_(-self.heard.weight @ encoded.mean((0, 2)))
        self.score = nn.Sequential(nn.ReLU(), nn.Linear(PREDICTOR_WIDTH, TOKENS + 1 + DURATIONS))

    def forward(self, encoded: Tensor, predicted: Tensor) -> Tensor:
        joined = self.heard(encoded.transpose(1, 2))[:, :, None] + self.predicted(predicted.transpose(1, 2))[:, None]
        scores: Tensor = self.score(joined)
        return scores


def soften_masks(model: onnx.ModelProto) -> None:
    """`transformers` masks with minus infinity, which turns a batch's shorter clips into NaN. NeMo has this value."""
    for value in (node.attribute[0].t for node in model.graph.node if node.op_type == "Constant"):
        if onnx.numpy_helper.to_array(value).tolist() == -math.inf:
            value.CopyFrom(onnx.numpy_helper.from_array(np.array(-10_000, np.float32)))


def write(folder: Path, network: nn.Module, example: tuple[Tensor, ...], inputs: FreeAxes, outputs: FreeAxes) -> None:
    """In float32, and as sherpa-onnx quantises it: every product and convolution, the encoder's without a sign."""
    part = {Encoder: "encoder", Predictor: "decoder", Joiner: "joiner"}[type(network)]
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        floats, bytes_ = (Path(drafts, f"parakeet_{part}{kind}.onnx") for kind in ("", "_int8"))
        torch.onnx.export(
            network.eval(), example, floats, input_names=[*inputs], output_names=[*outputs],
            dynamic_axes=inputs | outputs, opset_version=17, dynamo=False,
        )  # fmt: skip
        model = onnx.load(floats)
        soften_masks(model)
        onnx.helper.set_model_props(model, {key: str(value) for key, value in METADATA.items()})
        onnx.save(model, floats)
        quantize_dynamic(floats, bytes_, weight_type=QuantType.QUInt8 if part == "encoder" else QuantType.QInt8)
        for draft in (floats, bytes_):
            draft.replace(folder / draft.name)


@torch.no_grad()
def main(folder: Path) -> None:
    torch.manual_seed(0)
    encoder = Encoder().eval()
    encoded, _ = encoder(torch.randn(1, MEL_BINS, 400), torch.tensor([400]))
    batch, states, frames, steps = {0: "N"}, {1: "N"}, {0: "N", 2: "T"}, {0: "N", 2: "U"}
    write(
        folder, Joiner(encoded), (torch.zeros(1, WIDTH, 1), torch.zeros(1, PREDICTOR_WIDTH, 1)),
        {"encoder_outputs": frames, "decoder_outputs": steps}, {"outputs": {0: "N", 1: "T", 2: "U"}},
    )  # fmt: skip
    token, state = torch.ones(1, 1, dtype=torch.int32), torch.zeros(PREDICTOR_LAYERS, 1, PREDICTOR_WIDTH)
    write(
        folder, Predictor(), (token, token[0], state, state.clone()),
        {"targets": {0: "N", 1: "U"}, "target_length": batch, "hidden": states, "cell": states},
        {"outputs": steps, "lengths": batch, "next_hidden": states, "next_cell": states},
    )  # fmt: skip
    write(
        folder, encoder, (torch.zeros(1, MEL_BINS, 100), torch.tensor([100])),
        {"audio_signal": frames, "length": batch}, {"outputs": {0: "N", 2: "T8"}, "encoded_lengths": batch},
    )  # fmt: skip


if __name__ == "__main__":
    main(Path(sys.argv[1]))
