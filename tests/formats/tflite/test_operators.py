"""Small TFLite models, mostly of one operator, against LiteRT's reference kernels."""

import itertools
import struct

import numpy as np
import pytest
from pineon.formats.tflite.model import all_rules
from support import references

pytest.importorskip("ai_edge_litert")
from flatbuffers import flexbuffers
from support import stateful_tflite
from support.tflite_files import Op, add_subgraph, const, fed, model_of, out, pack, schema, table

pytestmark = pytest.mark.host
rng = np.random.default_rng(0)
CASES = []
SAME, VALID = 0, 1


def normal(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def x(*shape):
    return fed(normal(*shape))


def w(*shape):
    return const(normal(*shape))


def whole(*shape, low=-9, high=10, dtype="i4"):
    return rng.integers(low, high, shape).astype(dtype)


def q(dtype, *shape, scale=0.05, zero=7):
    return fed(whole(*shape, low=0, high=256, dtype="u1").view(dtype), None, scale, zero)


def flags(*shape):
    return fed(normal(*shape) > 0)


def case(name, inputs, options=None, outputs=None, **fields):
    options = table(options + "Options", **fields) if isinstance(options, str) else options
    CASES.append([Op(name, inputs, outputs or [out(inputs[0].dtype, inputs[0].scale, inputs[0].zero_point)], options)])


def layers():
    for padding, activation in zip((SAME, VALID, SAME, VALID), range(4), strict=True):
        window = {"padding": padding, "strideH": 2, "strideW": 1 + activation, "fusedActivationFunction": activation}
        spread = window | {"dilationHFactor": 1 + activation % 2, "dilationWFactor": 2}
        case("CONV_2D", [x(2, 9, 10, 4), w(6, 3, 2, 4 >> activation % 2), w(6)], "Conv2D", **spread)
        case("DEPTHWISE_CONV_2D", [x(2, 9, 10, 3), w(1, 3, 2, 6), w(6)], "DepthwiseConv2D", depthMultiplier=2, **spread)
        for pool in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"):
            case(pool, [x(2, 9, 10, 3)], "Pool2D", filterHeight=3, filterWidth=2, **window)
    for (padding, size), given in itertools.product(
        [(SAME, (8, 9)), (SAME, (7, 7)), (VALID, (9, 8)), (VALID, (10, 10))], (const, fed)
    ):
        inputs = [given([1, *size, 5]), w(5, 3, 2, 3), x(1, 4, 3, 3), w(5)]
        case("TRANSPOSE_CONV", inputs, "TransposeConv", [out()], padding=padding, strideH=2, strideW=3)
    case("CONV_2D", [x(1, 5, 5, 3), x(4, 2, 2, 3), x(4)], "Conv2D", strideH=1, strideW=1)
    case(
        "DEPTHWISE_CONV_2D",
        [x(1, 5, 5, 3), x(1, 2, 2, 3), w(3)],
        "DepthwiseConv2D",
        strideH=1,
        strideW=1,
        depthMultiplier=1,
    )
    free = fed(normal(1, 5, 5, 6), shapeSignature=[1, -1, -1, -1])
    case("CONV_2D", [free, w(4, 2, 2, 3), w(4)], "Conv2D", strideH=1, strideW=1)
    case("FULLY_CONNECTED", [x(2, 3, 4), w(5, 12), w(5)], "FullyConnected", fusedActivationFunction=1)
    case("FULLY_CONNECTED", [x(2, 3, 4), w(5, 4), None], "FullyConnected", keepNumDims=True)
    for left, right in itertools.product((False, True), repeat=2):
        case(
            "BATCH_MATMUL", [x(2, 1, 4, 4), x(3, *((5, 4) if right else (4, 5)))], "BatchMatMul", adjX=left, adjY=right
        )
    for (corners, centres), size in itertools.product([(0, 0), (1, 0), (0, 1)], [(9, 4), (3, 12)]):
        for name, options in (
            ("RESIZE_BILINEAR", "ResizeBilinear"),
            ("RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"),
        ):
            case(
                name,
                [x(2, 5, 8, 3), (fed if corners else const)(size)],
                options,
                alignCorners=corners,
                halfPixelCenters=centres,
            )
    case("SOFTMAX", [x(2, 3, 7)], "Softmax", beta=1.0)
    case("SOFTMAX", [x(2, 7)], "Softmax", beta=2.5)
    case("LOG_SOFTMAX", [x(2, 7)])
    case("L2_NORMALIZATION", [fed(normal(1, 2, 2, 7) * [[1], [0]], "f4")], "L2Norm")
    case(
        "LOCAL_RESPONSE_NORMALIZATION",
        [x(1, 2, 3, 9)],
        "LocalResponseNormalization",
        radius=2,
        bias=1.5,
        alpha=0.3,
        beta=0.7,
    )


def arithmetic():
    for name in ("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "HARD_SWISH", "LOGISTIC", "NEG", "ROUND", "SIGN", "SIN"):
        case(name, [fed(normal(3, 11) * 3)])
    for name in ("TANH", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "SQUARE", "ZEROS_LIKE"):
        case(name, [fed(normal(3, 11) * 5)])
    for name in ("LOG", "RSQRT", "SQRT"):
        case(name, [fed(abs(normal(3, 11)) + 0.1)])
    case("LEAKY_RELU", [x(3, 11)], "LeakyRelu", alpha=0.3)
    for approximate in (False, True):
        case("GELU", [x(3, 11)], "Gelu", approximate=approximate)
    for name, activation in itertools.product(("ADD", "SUB", "MUL", "DIV"), (0, 1, 3)):
        case(name, [x(2, 1, 5), x(3, 1)], name.title(), fusedActivationFunction=activation)
        case(name, [fed(whole(2, 5)), const(whole(5, low=1))], name.title(), fusedActivationFunction=activation)
    for name in ("MAXIMUM", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE"):
        case(name, [x(2, 1, 5), x(3, 1)])
        case(name, [fed(whole(2, 5)), fed([3, -2, 1, -4, 5])])
    case("POW", [fed(abs(normal(2, 5))), x(5)])
    case("ATAN2", [fed([0, 0, 0, 1, -1, 2, -2, 3], "f4"), fed([0, 1, -1, 0, 0, -3, -3, 1], "f4")])
    case("PRELU", [x(1, 4, 5, 3), w(1, 1, 3)])
    case("ADD_N", [x(2, 5), x(2, 5), w(2, 5)])
    case("BITWISE_XOR", [fed(whole(7)), fed(whole(7))])
    for name in ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"):
        case(name, [fed(whole(4, 5, low=0, high=3), "f4"), fed(whole(5, low=0, high=3), "f4")], outputs=[out("?")])
    case("LOGICAL_AND", [flags(3, 5), flags(5)])
    case("LOGICAL_OR", [flags(3, 5), flags(5)])
    case("LOGICAL_NOT", [flags(3, 5)])
    case("SELECT", [flags(3), x(3, 3), x(3, 3)], outputs=[out()])
    case("SELECT_V2", [flags(3), x(3, 3), x(3, 1)], outputs=[out()])
    for source, target in [("f4", "i4"), ("u1", "f4"), ("i4", "?"), ("f4", "f2"), ("f2", "f4"), ("i8", "i4")]:
        case("CAST", [fed(abs(normal(9)) * 9, source)], outputs=[out(target)])
    for name, axes in itertools.product(
        ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"), ([1, 2], -1, [0, 0, -4])
    ):
        case(name, [x(2, 3, 4, 5), const(axes)], "Reducer", keepDims=axes == -1)
    case("SUM", [x(2, 3, 4), fed([2, 0])], "Reducer")
    for name in ("REDUCE_ANY", "REDUCE_ALL"):
        case(name, [flags(9, 2), const([1])], "Reducer")
    case("ARG_MAX", [x(3, 4, 5), const(1)], "ArgMax", [out("i4")], outputType=2)
    case("ARG_MIN", [q("u1", 3, 4, 5), const([-1])], "ArgMin", [out("i8")], outputType=4)
    case("CUMSUM", [x(3, 4), const(1)], "Cumsum", exclusive=True, reverse=True)
    case("TOPK_V2", [x(3, 9), const(4)], outputs=[out(), out("i4")])


def movement():
    case("RESHAPE", [x(2, 3, 4), const([4, -1])])
    case("RESHAPE", [x(2, 3, 4), fed([-1, 2])])
    case("RESHAPE", [x(2, 3, 4)], "Reshape", newShape=[6, 4])
    case("SQUEEZE", [x(1, 3, 1, 2)], "Squeeze", squeezeDims=[-2])
    case("SQUEEZE", [x(1, 3, 1, 2)], "Squeeze")
    case("EXPAND_DIMS", [x(3, 2), const(-1)])
    case("TILE", [x(3, 2), const([2, 3])])
    case("BROADCAST_TO", [x(3, 1), const([2, 3, 4])])
    case("BROADCAST_ARGS", [fed([3, 1]), fed([2, 1, 4])])
    case("TRANSPOSE", [x(2, 3, 4), const([2, 0, 1])])
    case("TRANSPOSE", [q("i1", 2, 3, 4), fed([1, -1, 0])])
    case("CONCATENATION", [x(2, 3), w(2, 1), x(2, 4)], "Concatenation", axis=-1)
    case("PACK", [x(2, 3), x(2, 3)], "Pack", axis=-1, valuesCount=2)
    case("UNPACK", [x(2, 3, 4)], "Unpack", [out(), out(), out()], axis=-2, num=3)
    case("SPLIT", [const(-1), x(2, 6)], "Split", [out(), out(), out()], numSplits=3)
    case("SPLIT_V", [x(7, 2), const([2, -1, 1]), const(0)], "SplitV", [out(), out(), out()], numSplits=3)
    case("SLICE", [x(4, 5, 6), const([1, 0, 2]), const([2, -1, -1])])
    for bounds, masks in [
        (([1, -1, 0], [3, -9, 9], [1, -2, 4]), {}),
        (([1, 2, 3], [2, 1, 1], [-1, 1, -1]), {"beginMask": 1, "endMask": 6}),
        (([-1, 1], [0, 4], [1, 1]), {"shrinkAxisMask": 1}),
        (([1, 0, 2], [3, 0, 3], [1, 1, 1]), {"ellipsisMask": 2, "shrinkAxisMask": 4}),
        (([0, 0, 1], [0, 0, 4], [1, 1, 2]), {"newAxisMask": 1, "ellipsisMask": 2}),
        (([1, 1, 1], [2, 3, 4], [1, 1, 1]), {"offset": True}),
    ]:
        case("STRIDED_SLICE", [x(4, 5, 6), *map(const, bounds)], "StridedSlice", **masks)
    case("REVERSE_V2", [x(3, 4, 2), const([1])])
    case("REVERSE_SEQUENCE", [x(3, 2, 4), fed([4, 1, 3])], "ReverseSequence", batchDim=0, seqDim=2)
    pads = [[0, 0], [1, 2], [2, 0], [0, 1]]
    case("PAD", [x(1, 3, 4, 2), fed(pads)])
    case("PAD", [q("i1", 1, 3, 4, 2, zero=-128), const(pads)])
    case("PADV2", [x(1, 3, 4, 2), const(pads), const(2.5, "f4")])
    for mode in (0, 1):
        case("MIRROR_PAD", [x(1, 3, 4, 2), const(pads)], "MirrorPad", mode=mode)
    case("SPACE_TO_BATCH_ND", [q("i1", 2, 5, 5, 3, zero=-128), const([2, 3]), const([[1, 0], [0, 1]])])
    case("SPACE_TO_BATCH_ND", [x(2, 5, 3), const([2]), fed([[1, 2]])])
    case("BATCH_TO_SPACE_ND", [x(12, 3, 2, 3), const([2, 3]), const([[1, 0], [0, 2]])])
    case("BATCH_TO_SPACE_ND", [x(4, 3, 2), const([2]), const([[1, 1]])])
    case("DEPTH_TO_SPACE", [x(1, 2, 3, 8)], "DepthToSpace", blockSize=2)
    case("SPACE_TO_DEPTH", [x(1, 4, 6, 3)], "SpaceToDepth", blockSize=2)
    case("GATHER", [x(3, 4, 5), fed([[3, 0], [1, 1]])], "Gather", axis=1)
    case("GATHER", [x(2, 3, 4, 5), fed([[3, 0, 2], [1, 1, 0]])], "Gather", axis=2, batchDims=1)
    case("GATHER_ND", [x(3, 4, 5), fed([[2, 0], [1, 3]])])
    case("EMBEDDING_LOOKUP", [fed([2, 0, 2]), w(3, 4)], outputs=[out()])
    case("SCATTER_ND", [fed([[1], [3], [1]]), x(3, 2), const([5, 2])], outputs=[out()])
    for update, starts in [((1, 2, 4), [1, 2, 0]), ((2, 3, 2), [9, -1, 3]), ((2, 5, 4), [0, 0, 0])]:
        case("DYNAMIC_UPDATE_SLICE", [x(2, 5, 4), x(*update), fed(starts)])
    case("DYNAMIC_UPDATE_SLICE", [q("i1", 3, 4), q("i1", 1, 2), const([1, 1])])
    case("ONE_HOT", [fed([[0, 2], [-1, 5]]), const(3), const(5, "f4"), const(-1, "f4")], "OneHot", [out()], axis=1)
    case("WHERE", [flags(3, 4)], outputs=[out("i8")])
    case("SHAPE", [x(3, 4)], "Shape", [out("i4")], outType=2)
    case("RANK", [x(3, 4)], outputs=[out("i4")])
    case("FILL", [const([2, 3]), fed(1.5, "f4")], outputs=[out()])
    case("RANGE", [fed(9), const(-2), const(-3)])
    corner = abs(normal(12, 2))
    limits = [const(9), const(0.3, "f4"), const(-0.5, "f4")]
    boxes = [fed(np.hstack([corner, corner + 1])), x(12), *limits]
    case("NON_MAX_SUPPRESSION_V4", boxes, outputs=[out("i4"), out("i4")])
    case("NON_MAX_SUPPRESSION_V5", [*boxes, const(0, "f4")], outputs=[out("i4"), out(), out("i4")])


def quantized():
    window = {"strideH": 2, "strideW": 1, "fusedActivationFunction": 3}
    for dtype, zero in (("i1", -9), ("u1", 120)):

        def result(scale=0.07):
            return [out(dtype, scale, zero)]  # noqa: B023

        def weighted(*shape, axis=0):
            scales = rng.uniform(0.001, 0.002, shape[axis]) if dtype == "i1" else 0.002  # noqa: B023
            values = whole(*shape, low=-127, high=128) + 128 * (dtype == "u1")  # noqa: B023
            bias = const(whole(shape[axis]) * 500, None, np.float32(0.05) * np.float32(scales))
            return const(values, dtype, scales, 131 * (dtype == "u1"), axis), bias  # noqa: B023

        image = q(dtype, 2, 6, 7, 4, zero=zero)
        case("CONV_2D", [image, *weighted(5, 3, 3, 4)], "Conv2D", result(), **window)
        case(
            "DEPTHWISE_CONV_2D",
            [image, *weighted(1, 3, 3, 8, axis=3)],
            "DepthwiseConv2D",
            result(),
            depthMultiplier=2,
            **window,
        )
        weights, bias = weighted(5, 3, 3, 4)
        case(
            "TRANSPOSE_CONV",
            [const([2, 12, 7, 5]), weights, image, bias],
            "TransposeConv",
            result(),
            strideH=2,
            strideW=1,
        )
        case("FULLY_CONNECTED", [image, *weighted(5, 4)], "FullyConnected", result(), keepNumDims=True)
        for pool in ("AVERAGE_POOL_2D", "MAX_POOL_2D"):
            case(pool, [image], "Pool2D", filterHeight=3, filterWidth=2, **window)
        for name in ("ADD", "SUB", "MUL"):
            case(name, [image, q(dtype, 4, scale=0.02)], name.title(), result(), fusedActivationFunction=1)
        case("MEAN", [image, const([1, 2])], "Reducer", result(0.02))
        case("RESIZE_BILINEAR", [image, const([9, 9])], "ResizeBilinear", halfPixelCenters=True)
        case("SOFTMAX", [image], "Softmax", [out(dtype, 1 / 256, -128 * (dtype == "i1"))], beta=0.5)
        case("LOGISTIC", [image], outputs=[out(dtype, 1 / 256, -128 * (dtype == "i1"))])
        for name in ("HARD_SWISH", "RELU6", "QUANTIZE"):
            case(name, [image], outputs=result())
        case("PRELU", [image, q(dtype, 1, 1, 4, scale=0.004, zero=zero)._replace(fed=False)], outputs=result())
        case("QUANTIZE", [x(3, 9)], outputs=result(0.01))
        case("DEQUANTIZE", [image], outputs=[out()])
        case("GREATER", [image, q(dtype, 4, scale=0.0213, zero=zero)], outputs=[out("?")])
        case("CONCATENATION", [image, image], "Concatenation", axis=3)
    case("CONCATENATION", [q("u1", 2, 3), q("u1", 2, 4, scale=0.02)], "Concatenation", axis=1)
    shared = q("i1", 3, 9)
    CASES.append([Op("DEQUANTIZE", [shared], [out()]), Op("RELU", [shared], [out("i1", 0.03, 0)])])
    case("QUANTIZE", [q("u1", 3, 9, zero=128)], outputs=[out("i1", 0.05, 0)])
    case("FULLY_CONNECTED", [q("i1", 2, 4), packed_int4(), None], "FullyConnected", [out("i1", 0.5, 0)])


def packed_int4():
    return const(whole(6, low=-127, high=128, dtype="i1"), None, 0.5, 0, type=17)._replace(shape=(3, 4))


def stored_weights():
    for stored in (const(normal(5, 4), "f2"), const(whole(5, 4, dtype="i1"), None, 0.1, 3)):
        weights = out(shape=(5, 4))
        product = Op("FULLY_CONNECTED", [x(2, 4), weights, None], [out()], table("FullyConnectedOptions"))
        CASES.append([Op("DEQUANTIZE", [stored], [weights]), product])

    def compressed(segments, indices):
        return table(
            "DimensionMetadata", format=1,
            arraySegmentsType=1, arraySegments=table("Int32Vector", values=segments),
            arrayIndicesType=3, arrayIndices=table("Uint8Vector", values=indices),
        )  # fmt: skip

    def dense(size):
        return table("DimensionMetadata", denseSize=size)

    for count, order, blocks, levels in [
        (4, [0, 1], [], [dense(4), compressed([0, 1, 1, 3, 4], [5, 0, 2, 1])]),
        (3, [1, 0], [], [compressed([0, 2], [1, 4]), compressed([0, 1, 3], [3, 0, 2])]),
        (18, [0, 1, 2, 3], [0, 1], [dense(2), compressed([0, 2, 3], [0, 1, 1]), dense(2), dense(3)]),
    ]:
        sparsity = table("SparsityParameters", traversalOrder=order, blockMap=blocks, dimMetadata=levels)
        weights = out(shape=(4, 6))
        sparse = const(normal(count), sparsity=sparsity)._replace(shape=(4, 6))
        CASES.append([Op("DENSIFY", [sparse], [weights]), Op("ADD", [x(4, 6), weights], [out()], table("AddOptions"))])


def spectra():
    for rows, length in [(1, 16), (1, 8), (4, 16)]:
        spectrum, flat = out("c8"), out("c8")
        CASES.append(
            [
                Op("RFFT2D", [x(3, rows, 12), const([rows, length])], [spectrum]),
                Op("RESHAPE", [spectrum, const([3, -1])], [flat]),
                *(Op(name, [flat], [out()]) for name in ("COMPLEX_ABS", "REAL", "IMAG", "CAST")),
            ]
        )


def detection():
    for regular in (False, True):
        options = {
            "max_detections": 5, "max_classes_per_detection": 1, "detections_per_class": 3, "use_regular_nms": regular,
            "num_classes": 3, "nms_score_threshold": 0.1, "nms_iou_threshold": 0.4,
            "y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0,
        }  # fmt: skip
        inputs = [x(1, 40, 4), fed(rng.random((1, 40, 4)), "f4"), const(rng.uniform(0.1, 0.9, (40, 4)), "f4")]
        case("TFLite_Detection_PostProcess", inputs, bytes(flexbuffers.Dumps(options)), [out() for _ in range(4)])


for family in (layers, arithmetic, movement, quantized, stored_weights, spectra, detection):
    family()


@pytest.mark.parametrize("ops", CASES, ids=lambda ops: f"{ops[0].name}-{ops[-1].outputs[0].dtype}-")
def test_agrees_with_litert(ops):
    model, inputs = model_of(*ops)
    data = pack(model)
    # The reference kernel for local response normalisation leaves the last channel out of each window.
    expected = references.litert(data, inputs, reference=ops[0].name != "LOCAL_RESPONSE_NORMALIZATION")
    for actual, wanted, tensor in zip(
        references.ours(data, inputs), expected, itertools.cycle(ops[-1].outputs), strict=False
    ):
        assert (actual.shape, actual.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5 * np.abs(wanted).max(initial=1))
        else:
            assert np.abs(actual.astype(int) - wanted).max(initial=0) <= (tensor.scale is not None)


def test_every_rule_has_a_case():
    tested = {op.name for ops in CASES for op in ops}
    mediapipe = {"Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D"}
    codes = {code.builtinCode for model in stateful_tflite.MODELS.values() for code in model.operatorCodes}
    tested |= {name for name, code in vars(schema.BuiltinOperator).items() if name.isupper() and code in codes}
    random = {"RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"}
    assert {name.removeprefix("custom operator ") for name in all_rules()} == tested | mediapipe | random | {
        "STABLEHLO_COMPOSITE"
    }


@pytest.mark.parametrize(("padding", "size"), [(1, (8, 6)), (2, (9, 7))])
def test_mediapipes_transposed_convolution(padding, size):
    inputs, y = [x(1, 4, 3, 3), w(5, 3, 3, 3), w(5)], out(shape=(1, *size, 5))
    model, arrays = model_of(Op("Convolution2DTransposeBias", inputs, [y], struct.pack("<3i", padding, 2, 2)))
    (expected,) = references.litert(pack(model), arrays)  # only XNNPACK has it
    assert references.error(references.ours(pack(model), arrays)[0], expected) < 1e-5


def test_mediapipes_unpooling_puts_each_maximum_back():
    options = struct.pack("<10i", 1, 2, 2, 2, 2, *[0] * 5)
    image, pooled, places = x(2, 4, 6, 3), out(), out()
    model, arrays = model_of(
        Op("MaxPoolingWithArgmax2D", [image], [pooled, places], options),
        Op("MaxUnpooling2D", [pooled, places], [out()], options),
    )
    maxima = image.data.reshape(2, 2, 2, 3, 2, 3).max((2, 4)).repeat(2, 1).repeat(2, 2)
    np.testing.assert_array_equal(references.ours(pack(model), arrays)[0], np.where(image.data == maxima, maxima, 0))


def test_weight_only_quantisation_computes_in_float():
    rows, weights = x(2, 8), const(whole(5, 8, dtype="i1"), None, rng.uniform(0.1, 0.2, 5), 0)
    model, arrays = model_of(Op("FULLY_CONNECTED", [rows, weights, None], [out()], table("FullyConnectedOptions")))
    expected = rows.data @ (weights.data * weights.scale[:, None]).T
    np.testing.assert_allclose(references.ours(pack(model), arrays)[0], expected, rtol=1e-4, atol=1e-5)


def test_the_first_weight_only_files_hold_signed_bytes():
    weights = const(whole(5, 8, low=-127, high=128, dtype="i1").view("u1"), None, 0.01, 0)
    model, arrays = model_of(Op("FULLY_CONNECTED", [x(2, 8), weights, w(5)], [out()], table("FullyConnectedOptions")))
    expected = references.litert(pack(model), arrays, reference=True)  # which rounds the input to 8 bits too
    assert references.worst_error(references.ours(pack(model), arrays), expected) < 0.01


def test_a_composite_runs_as_its_subgraph():
    options = table("StableHLOCompositeOptions", name="any", decompositionSubgraphIndex=1)
    model, arrays = model_of(Op("STABLEHLO_COMPOSITE", [x(5), x(5)], [out()], options))
    middle = out()
    add_subgraph(model, [Op("SUB", [x(5), x(5)], [middle], table("SubOptions")), Op("RELU", [middle], [out()])])
    np.testing.assert_array_equal(references.ours(pack(model), arrays)[0], np.maximum(arrays[0] - arrays[1], 0))
