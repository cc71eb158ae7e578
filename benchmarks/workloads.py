"""What is timed."""

from __future__ import annotations

from typing import NamedTuple


class Workload(NamedTuple):
    name: str
    group: str
    onnx_shape: tuple[int, ...] = ()  # empty where there is no ONNX file
    published: str = ""  # its file in the corpus; without one, make_workloads.py writes it in both formats
    threads: int = 0  # those that its users have for it, if it is not timed with any number
    earlier_calls: int = 1  # before the one that is timed; small calls need warm caches
    is_brief: bool = False  # timed in loops, in every runtime and on every board
    slides: bool = False  # each input is the last one moved along
    in_fp16: bool = False  # a voice workload that is timed so too
    starts: str = ""  # the workload whose first result is timed
    is_cached: bool = False
    in_8_bits: bool = False  # one of the further networks
    in_mediapipe: bool = False  # `published` is among that wheel's modules, and not in the corpus

    @property
    def is_network(self) -> bool:
        return self.group in ("float", "quantised", "large")

    @property
    def is_quantised(self) -> bool:
        return self.group == "quantised" or self.in_8_bits

    @property
    def is_float(self) -> bool:
        return self.group in ("layers", "float", "large")


GROUPS = {
    "layers": "single layers",
    "float": "float networks",
    "quantised": "quantised networks",
    "large": "networks at full size",
    "further": "further TFLite networks",
    "frames": "camera frames",
    "voice": "voice and text",
    "startup": "start-up",
}
STARTED = "mobilenet_v2", "mobilenet_v2_int8", "blazeface", "micro_wake", "silero_clip", "minilm_int8", "piper"

_ALL = [
    Workload("conv3x3", "layers", (1, 64, 56, 56)),
    Workload("conv1x1", "layers", (1, 192, 28, 28)),
    Workload("depthwise3x3", "layers", (1, 64, 28, 28), is_brief=True),
    Workload("depthwise_dilated", "layers", (1, 96, 33, 33), is_brief=True),
    Workload("deconv4x4", "layers", (1, 64, 32, 32)),
    Workload("bilinear2x", "layers", (1, 32, 32, 32), is_brief=True),
    Workload("mobilenet_v2", "float", (1, 3, 224, 224)),
    Workload("resnet18", "float", (1, 3, 224, 224)),
    Workload("yolo26n", "float", (1, 3, 320, 320), "yolo26n.onnx"),
    Workload("yolo11n", "float", (1, 3, 320, 320), "yolo11n.onnx"),
    Workload("selfie", "float", (), "selfie_segmentation.tflite"),
    Workload("blazeface", "float", (), "face_detection_short_range.tflite"),
    Workload("deeplab", "float", (), "deeplabv3_257_mv_gpu.tflite"),
    Workload("yunet", "float", (1, 3, 320, 320), "yunet_n_320_320.onnx"),
    Workload("fastestdet", "float", (1, 3, 352, 352), "FastestDet.onnx"),
    Workload("ocr_det", "float", (1, 3, 320, 320), "ch_PP-OCRv4_det_infer.onnx"),
    Workload("mobilenet_v2_int8", "quantised", (), "tf2_mobilenet_v2_1.0_224_ptq.tflite"),
    Workload("mobilenet_v2_uint8", "quantised", (), "mobilenet_v2_1.0_224_quant.tflite"),
    Workload("movenet_int8", "quantised", (), "movenet_single_pose_lightning_ptq.tflite"),
    Workload("palm_int8", "quantised", (), "palm_detection_builtin_256_integer_quant.tflite"),
    Workload("yolo26n_int8", "quantised", (1, 3, 320, 320), "yolo26n-int8.onnx"),
    Workload("yolo26n_640", "large", (1, 3, 640, 640), "yolo26n-640.onnx"),
    Workload("yolox_nano", "large", (1, 3, 416, 416), "yolox_nano.onnx"),
    Workload("face_landmark", "further", (), "face_landmark.tflite"),
    Workload("ultra_light", "further", (), "version-RFB-320_without_postprocessing.tflite"),
    Workload("iris", "further", (), "iris_landmark/iris_landmark.tflite", in_mediapipe=True),
    Workload("hand_lite", "further", (), "hand_landmark/hand_landmark_lite.tflite", in_mediapipe=True),
    Workload("hand_full", "further", (), "hand_landmark/hand_landmark_full.tflite", in_mediapipe=True),
    Workload("hand_recrop", "further", (), "holistic_landmark/hand_recrop.tflite", in_mediapipe=True),
    Workload("palm_lite", "further", (), "palm_detection/palm_detection_lite.tflite", in_mediapipe=True),
    Workload("palm_full", "further", (), "palm_detection/palm_detection_full.tflite", in_mediapipe=True),
    Workload("pose_detection", "further", (), "pose_detection/pose_detection.tflite", in_mediapipe=True),
    Workload("pose_full", "further", (), "pose_landmark/pose_landmark_full.tflite", in_mediapipe=True),
    Workload("deeplab_uint8", "further", (), "deeplabv3_mnv2_dm05_pascal_quant.tflite", in_8_bits=True),
    Workload("mobilenet_v1_uint8", "further", (), "mobilenet_v1_0.25_128_quant.tflite", in_8_bits=True),
    Workload("resnet8_int8", "further", (), "pretrainedResnet_quant.tflite", in_8_bits=True),
    Workload("traffic_uint8", "further", (), "traffic_model.tflite", in_8_bits=True),
    Workload("vww_int8", "further", (), "vww_96_int8.tflite", in_8_bits=True),
    Workload("i420_letterbox", "frames", is_brief=True),
    Workload("i420_border_kept", "frames", is_brief=True),
    Workload("i420_turned_crop", "frames", is_brief=True),
    Workload("rgbx_to_224", "frames", is_brief=True),
    Workload("resize_1080_to_360", "frames"),
    Workload("resize_1080_to_234", "frames"),
    Workload("resize_240_to_480", "frames", is_brief=True),
    Workload("piper", "voice", (), "piper.onnx", 4, in_fp16=True),
    Workload("whisper_encoder", "voice", (), "whisper_encoder_int8.onnx", 4, earlier_calls=0),
    Workload("whisper_token", "voice", (), "whisper_decoder_int8.onnx", 4),
    Workload("zipformer", "voice", (), "zipformer_encoder_int8.onnx", 4, earlier_calls=2),
    Workload("parakeet", "voice", (), "parakeet_encoder_int8.onnx", 4),
    Workload("birdnet", "voice", (), "birdnet.tflite", 4),
    Workload("vit_tiny", "voice", (), "", 4),
    Workload("minilm", "voice", (), "minilm.onnx", 4),
    Workload("minilm_int8", "voice", (), "minilm_int8.onnx", 4),
    Workload("silero_clip", "voice", (), "silero_sequence.onnx", 4),
    Workload("silero_frame", "voice", (), "silero.onnx", 1, earlier_calls=20),
    Workload("wake_embedding", "voice", (), "wake_embedding.tflite", 1, earlier_calls=20, slides=True),
    Workload("wake_head", "voice", (), "wake_head.tflite", 1, earlier_calls=20),
    Workload("micro_wake", "voice", (), "micro_wake.tflite", 1, earlier_calls=20),
    *(Workload(f"{name}_start", "startup", starts=name) for name in STARTED),
    *(Workload(f"{name}_cached_start", "startup", starts=name, is_cached=True) for name in STARTED),
]
WORKLOADS = {workload.name: workload for workload in _ALL}


def select(words: list[str]) -> list[Workload]:
    """The workloads that these names, groups, "networks" or "all" stand for."""
    known = {*WORKLOADS, *GROUPS, "networks", "all"}
    if unknown := [word for word in words if word not in known]:
        raise ValueError(f"no workload is called {unknown[0]!r}; choose from {', '.join(sorted(known))}")
    return [w for w in _ALL if {w.name, w.group, "all", "networks" if w.is_network else "all"} & set(words)]
