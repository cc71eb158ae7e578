"""A network built from layers, with weights set by hand, that tells which way stripes run: python small_network.py"""

import numpy as np
import pineon

# Weights are (outputs, height, width, inputs): Sobel's two edge filters, each in both signs.
sobel = np.array([[-1, 0, 1], [-2, 0, 2], [-1, 0, 1]], np.float32)
edges = pineon.Conv2d(np.stack([sobel, -sobel, sobel.T, -sobel.T])[..., None], activation="relu")
smooth = pineon.DepthwiseConv2d(np.full((1, 3, 3, 4), 1 / 9, np.float32), stride=2, padding="same")
vote = pineon.Linear(np.array([[1, 1, 0, 0], [0, 0, 1, 1]], np.float32))


def network(images):
    features = pineon.max_pool2d(smooth(edges(images)), 2)
    return vote(pineon.avg_pool2d(features, features.shape[1:3]).reshape(len(images), -1))


stripes = np.tile(np.arange(32, dtype=np.float32) // 4 % 2, (32, 1))
for scores in network(np.stack([stripes, stripes.T])[..., None]):
    print(("upright", "level")[scores.argmax()], scores.round(2))
