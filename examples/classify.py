"""Names what is in a photo: python classify.py mobilenet_v2_1.0_224_quant.tflite chelsea.png"""

import sys

import numpy as np
import pineon
from PIL import Image, ImageOps

model_path, photo_path = sys.argv[1:]
model = pineon.load(model_path)
photo = np.asarray(ImageOps.exif_transpose(Image.open(photo_path)).convert("RGB"))

# MobileNets take -1 to 1. `like` supplies the size, the dtype and the quantisation.
tensor, _ = pineon.image.prepare(photo, like=model.inputs[0], fit="crop", mean=127.5, std=127.5)
scores = model(tensor)[0]
if quantization := model.outputs[0].quantization:
    scores = pineon.dequantize(scores, quantization)

for best in np.argsort(-scores)[:3]:
    print(f"{scores[best]:6.1%}  {model.labels[best] if model.labels else best}")
