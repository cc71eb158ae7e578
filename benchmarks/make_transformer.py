"""Exports a vision transformer of ViT-Tiny's size from PyTorch, with seeded weights: `make_transformer.py FILE`."""

from __future__ import annotations

import sys
from pathlib import Path

import torch
from torch import Tensor, nn

WIDTH, HEADS, BLOCKS, PATCH, SIDE = 192, 3, 12, 16, 224


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.merge = nn.Linear(WIDTH, WIDTH)
        layers = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.project(x).reshape(*x.shape[:2], 3, HEADS, -1).permute(2, 0, 3, 1, 4).unbind()
        x = x + self.merge(nn.functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).reshape(x.shape))
        y: Tensor = x + self.feed_forward(x)
        return y


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.summary = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.randn(1, 1 + (SIDE // PATCH) ** 2, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(BLOCKS)), nn.LayerNorm(WIDTH))
        self.classify = nn.Linear(WIDTH, 1000)

    def forward(self, image: Tensor) -> Tensor:
        tokens = torch.cat([self.summary, self.patches(image).flatten(2).transpose(1, 2)], 1)
        scores: Tensor = self.classify(self.blocks(tokens + self.positions)[:, 0])
        return scores


if __name__ == "__main__":
    torch.manual_seed(0)
    draft, image = Path(sys.argv[1] + ".partial"), torch.zeros(1, 3, SIDE, SIDE)
    torch.onnx.export(Transformer().eval(), (image,), draft, input_names=["image"], opset_version=17, dynamo=False)
    draft.replace(sys.argv[1])
