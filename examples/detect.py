"""Finds faces with a Pi's camera, or in a video or a photo: python detect.py version-RFB-320.onnx [FILE]"""

import sys

import pineon


def from_camera(**options):
    from picamera2 import Picamera2

    with Picamera2() as camera:
        camera.configure(camera.create_video_configuration({"format": "YUV420", "size": (1280, 720)}))
        prepare = pineon.image.Preparer.for_camera(camera, **options)
        camera.start()
        while True:
            yield prepare(camera.capture_array())


def from_file(path, **options):
    import cv2

    prepare = pineon.image.Preparer(format="BGR", **options)
    video = cv2.VideoCapture(path)  # a photo is a video of one frame
    if not video.isOpened():
        sys.exit(f"cannot read {path}")
    while (frame := video.read()[1]) is not None:
        yield prepare(frame)


model = pineon.load(sys.argv[1])
options = {"like": model.inputs[0], "fit": "letterbox", "mean": 127, "std": 128}
frames = from_file(sys.argv[2], **options) if len(sys.argv) > 2 else from_camera(**options)

for number, (tensor, placement) in enumerate(frames):
    scores, boxes = model(tensor)
    height, width = tensor.shape[2:]
    boxes, scores = boxes[0] * (width, height, width, height), scores[0, :, 1]
    kept = pineon.image.nms(boxes, scores, iou=0.3, min_score=0.7)
    print(f"frame {number}: {placement.to_source(boxes[kept]).round().astype(int).tolist()}")
