"""Blurs all but the person: python blur_background.py selfie_segmentation.tflite astronaut.png blurred.png"""

import sys

import numpy as np
import pineon
from PIL import Image, ImageOps

model_path, photo_path, result_path = sys.argv[1:]
model = pineon.load(model_path)
photo = np.asarray(ImageOps.exif_transpose(Image.open(photo_path)).convert("RGB"))
size = photo.shape[:2]

tensor, _ = pineon.image.prepare(photo, like=model.inputs[0], std=255)
person = pineon.resize(model(tensor)[0], size)

# Shrinking and enlarging again is a cheap wide blur.
small = pineon.resize(photo, [max(side // 16, 1) for side in size], mode="area")
blurred = pineon.resize(small, size, mode="bicubic")

Image.fromarray(np.rint(person * photo + (1 - person) * blurred).astype(np.uint8)).save(result_path)
