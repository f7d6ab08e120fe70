"""Names a photograph with an ImageNet classifier, such as that of docs/resnet50.md.

Usage: classify.py MODEL PHOTOGRAPH
"""

import sys

import clfuse
import numpy as np
from PIL import Image, ImageOps

model, photograph = sys.argv[1:]
session = clfuse.InferenceSession(model)

image = ImageOps.exif_transpose(Image.open(photograph))
pixels = np.asarray(ImageOps.fit(image.convert("RGB"), (224, 224))) / 255
pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
batch = pixels.astype(np.float32).transpose(2, 0, 1)[np.newaxis]

scores = session.run(None, {session.get_inputs()[0].name: batch})[0][0]
labels = (session.get_metadata("labels") or "").splitlines()
for index in np.argsort(-scores)[:5]:
    print(f"{scores[index]:7.3f}  {labels[index] if labels else index}")
