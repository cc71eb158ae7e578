"""Finds faces with a Pi's camera, or in a video or a photo: python detect.py version-RFB-320.onnx [FILE]"""

import sys

import pineon

WIDTH, HEIGHT = 1280, 720


def camera_frames():
    from picamera2 import Picamera2

    with Picamera2() as camera:
        camera.configure(camera.create_video_configuration({"format": "YUV420", "size": (WIDTH, HEIGHT)}))
        camera.start()
        while True:
            yield camera.capture_array()


def file_frames(path):
    import cv2

    video = cv2.VideoCapture(path)  # a photo is a video of one frame
    if not video.isOpened():
        sys.exit(f"cannot read {path}")
    while (frame := video.read()[1]) is not None:
        yield frame


model = pineon.load(sys.argv[1])
if len(sys.argv) > 2:
    frames, source = file_frames(sys.argv[2]), {"format": "BGR"}
else:
    frames, source = camera_frames(), {"format": "YUV420", "width": WIDTH, "matrix": "bt709"}
prepare = pineon.image.Preparer(like=model.inputs[0], fit="letterbox", mean=127, std=128, **source)

for number, frame in enumerate(frames):
    tensor, placement = prepare(frame)
    scores, boxes = model(tensor)
    height, width = tensor.shape[2:]
    boxes, scores = boxes[0] * (width, height, width, height), scores[0, :, 1]
    kept = pineon.image.nms(boxes, scores, iou=0.3, min_score=0.7)
    print(f"frame {number}: {placement.to_source(boxes[kept]).round().astype(int).tolist()}")
