"""The words that options take. This imports nothing, so that `pineon --help` is instant."""

OBJECT_TASKS = ("boxes", "keypoints", "rotated_boxes", "instances")
TASKS = ("auto", "classes", *OBJECT_TASKS, "mask", "depth", "picture", "embedding", "raw")
FITS = ("stretch", "letterbox", "top_left", "crop")

Levels = tuple[float, ...]
# Mean and standard deviation, in pixel units.
NORMALIZATIONS: dict[str, tuple[Levels, Levels]] = {
    "none": ((0,), (1,)),
    "unit": ((0,), (255,)),
    "signed": ((127.5,), (127.5,)),
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
# The black and the white that some of them give.
RANGES = {"none": (0.0, 255.0), "unit": (0.0, 1.0), "signed": (-1.0, 1.0)}
