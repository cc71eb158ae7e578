"""The ONNX operators that a file may name, with the inputs and the attributes that any opset gives them.

Checking nodes against this keeps a file from reaching the IR's own additions, and hands every definition attributes of
the types that it expects. The kinds are f(loat), i(nt), s(tring), t(ensor), (s)p(arse tensor) and g(raph), with
capitals for lists.
"""

from __future__ import annotations

import functools

from pineon.records import NamedTuple

NEWEST_OPSET = 29
ANY = 1 << 30

_RECURRENT = "activation_alpha:F activation_beta:F activations:S clip:f direction:s hidden_size:i"
_WINDOW = "auto_pad:s dilations:I kernel_shape:I pads:I strides:I"
_HEADS = "mask_filter_value:f num_heads:i scale:f unidirectional:i"

# Names, the fewest and the most inputs, attributes.
_ROWS = (
    (
        "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh DynamicQuantizeLinear Erf Exp Expm1 Floor "
        "GlobalAveragePool GlobalMaxPool HardSwish Identity IsNaN Log Log1p Mish Neg NonZero Not Reciprocal Relu "
        "Round Sigmoid Sign Sin Sinh Size Softplus Softsign Sqrt Tan Tanh",
        1,
        1,
        "",
    ),
    ("Add And Div Equal Greater Less Mul Or Pow Sub Xor", 2, 2, "axis:i broadcast:i"),
    ("AffineGrid", 2, 2, "align_corners:i"),
    ("ArgMax ArgMin", 1, 1, "axis:i keepdims:i select_last_index:i"),
    (
        "Attention",
        3,
        7,
        "is_causal:i kv_num_heads:i left_window_size:i q_num_heads:i qk_matmul_output_mode:i right_window_size:i "
        "scale:f softcap:f softmax_precision:i",
    ),
    ("AveragePool", 1, 1, f"{_WINDOW} ceil_mode:i count_include_pad:i"),
    ("BatchNormalization", 5, 5, "epsilon:f is_test:i momentum:f spatial:i training_mode:i"),
    ("Bernoulli", 1, 1, "dtype:i seed:f"),
    ("BitShift", 2, 2, "direction:s"),
    ("BitwiseAnd BitwiseOr BitwiseXor Expand GreaterOrEqual LessOrEqual MatMul PRelu Tile", 2, 2, ""),
    ("BlackmanWindow HannWindow", 1, 1, "output_datatype:i periodic:i"),
    ("Cast", 1, 1, "round_mode:s saturate:i to:i"),
    ("CastLike", 2, 2, "round_mode:s saturate:i"),
    ("Celu Elu LeakyRelu Swish ThresholdedRelu", 1, 1, "alpha:f"),
    ("CenterCropPad", 2, 2, "axes:I"),
    ("Clip", 1, 3, "max:f min:f"),
    ("Col2Im", 3, 3, "dilations:I pads:I strides:I"),
    ("Compress Gather GatherElements", 2, 2, "axis:i"),
    ("Concat", 1, ANY, "axis:i"),
    ("ConcatFromSequence", 1, 1, "axis:i new_axis:i"),
    (
        "Constant",
        0,
        0,
        "sparse_value:p value:t value_float:f value_floats:F value_int:i value_ints:I value_string:s value_strings:S",
    ),
    ("ConstantOfShape", 1, 1, "value:t"),
    ("Conv", 2, 3, f"{_WINDOW} group:i"),
    ("ConvInteger", 2, 4, f"{_WINDOW} group:i"),
    ("ConvTranspose", 2, 3, f"{_WINDOW} group:i output_padding:I output_shape:I"),
    ("CumProd CumSum", 2, 2, "exclusive:i reverse:i"),
    ("DFT", 1, 3, "axis:i inverse:i onesided:i"),
    ("DepthToSpace SpaceToDepth", 1, 1, "blocksize:i mode:s"),
    ("DequantizeLinear", 2, 3, "axis:i block_size:i output_dtype:i"),
    ("Dropout", 1, 3, "is_test:i ratio:f seed:i"),
    ("Einsum", 1, ANY, "equation:s"),
    ("EyeLike", 1, 1, "dtype:i k:i"),
    ("Flatten Hardmax LogCumSumExp LogSoftmax Softmax", 1, 1, "axis:i"),
    ("GRU", 3, 6, f"{_RECURRENT} layout:i linear_before_reset:i output_sequence:i"),
    ("GatherND", 2, 2, "batch_dims:i"),
    ("GeGLU", 2, 2, "approximate:s"),
    ("Gelu", 1, 1, "approximate:s"),
    ("Gemm", 2, 3, "alpha:f beta:f broadcast:i transA:i transB:i"),
    ("GlobalLpPool", 1, 1, "p:i"),
    ("GridSample", 2, 2, "align_corners:i mode:s padding_mode:s"),
    ("GroupNormalization", 3, 3, "epsilon:f num_groups:i stash_type:i"),
    ("HammingWindow", 1, 1, "alpha:f beta:f output_datatype:i periodic:i"),
    ("HardSigmoid", 1, 1, "alpha:f beta:f"),
    ("If", 1, 1, "else_branch:g then_branch:g"),
    ("InstanceNormalization", 3, 3, "epsilon:f"),
    ("IsInf", 1, 1, "detect_negative:i detect_positive:i"),
    ("LRN", 1, 1, "alpha:f beta:f bias:f size:i"),
    ("LSTM", 3, 8, f"{_RECURRENT} input_forget:i layout:i output_sequence:i"),
    ("LayerNormalization", 2, 3, "axis:i epsilon:f stash_type:i"),
    ("Loop", 0, ANY, "body:g"),
    ("LpNormalization", 1, 1, "axis:i p:i"),
    ("LpPool", 1, 1, f"{_WINDOW} ceil_mode:i p:i"),
    ("MatMulInteger", 2, 4, ""),
    ("Max Mean Min Sum", 1, ANY, ""),
    ("MaxPool", 1, 1, f"{_WINDOW} ceil_mode:i storage_order:i"),
    ("MaxUnpool", 2, 3, "kernel_shape:I pads:I strides:I"),
    ("MeanVarianceNormalization", 1, 1, "axes:I epsilon:f"),
    ("MelWeightMatrix", 5, 5, "output_datatype:i"),
    ("Mod", 2, 2, "fmod:i"),
    ("Multinomial", 1, 1, "dtype:i sample_size:i seed:f"),
    ("NonMaxSuppression", 2, 5, "center_point_box:i"),
    ("OneHot Scatter", 3, 3, "axis:i"),
    ("Pad", 1, 4, "mode:s paddings:I pads:I value:f"),
    ("QLinearConv", 8, 9, f"{_WINDOW} group:i"),
    ("QLinearMatMul", 8, 8, ""),
    ("QuantizeLinear", 2, 3, "axis:i block_size:i output_dtype:i precision:i saturate:i"),
    ("RMSNormalization", 2, 2, "axis:i epsilon:f stash_type:i"),
    ("RNN", 3, 6, f"{_RECURRENT} layout:i output_sequence:i"),
    ("RandomNormal", 0, 0, "dtype:i mean:f scale:f seed:f shape:I"),
    ("RandomNormalLike", 1, 1, "dtype:i mean:f scale:f seed:f"),
    ("RandomUniform", 0, 0, "dtype:i high:f low:f seed:f shape:I"),
    ("RandomUniformLike", 1, 1, "dtype:i high:f low:f seed:f"),
    ("Range", 3, 3, "stash_type:i"),
    (
        "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
        "ReduceSumSquare",
        1,
        2,
        "axes:I keepdims:i noop_with_empty_axes:i",
    ),
    ("Reshape", 1, 2, "allowzero:i shape:I"),
    (
        "Resize",
        1,
        4,
        "antialias:i axes:I coordinate_transformation_mode:s cubic_coeff_a:f exclude_outside:i extrapolation_value:f "
        "keep_aspect_ratio_policy:s mode:s nearest_mode:s",
    ),
    ("ReverseSequence", 2, 2, "batch_axis:i time_axis:i"),
    (
        "RoiAlign",
        3,
        3,
        "coordinate_transformation_mode:s mode:s output_height:i output_width:i sampling_ratio:i spatial_scale:f",
    ),
    ("RotaryEmbedding", 3, 4, "interleaved:i num_heads:i rotary_embedding_dim:i"),
    ("STFT", 2, 4, "onesided:i"),
    (
        "Scan",
        1,
        ANY,
        "body:g directions:I num_scan_inputs:i scan_input_axes:I scan_input_directions:I scan_output_axes:I "
        "scan_output_directions:I",
    ),
    ("ScatterElements", 3, 3, "axis:i reduction:s"),
    ("ScatterND", 3, 3, "reduction:s"),
    ("SequenceAt", 2, 2, ""),
    ("SequenceConstruct", 1, ANY, ""),
    ("SequenceEmpty", 0, 0, "dtype:i"),
    ("SequenceErase", 1, 2, ""),
    ("SequenceInsert", 2, 3, ""),
    ("SequenceLength", 1, 1, ""),
    ("Selu", 1, 1, "alpha:f gamma:f"),
    ("Shape", 1, 1, "end:i start:i"),
    ("Shrink", 1, 1, "bias:f lambd:f"),
    ("Slice", 1, 5, "axes:I ends:I starts:I"),
    ("Split", 1, 2, "axis:i num_outputs:i split:I"),
    ("SplitToSequence", 1, 2, "axis:i keepdims:i"),
    ("Squeeze Unsqueeze", 1, 2, "axes:I"),
    ("SwiGLU", 2, 2, "alpha:f"),
    ("TopK", 1, 2, "axis:i k:i largest:i sorted:i"),
    ("Transpose", 1, 1, "perm:I"),
    ("Trilu", 1, 2, "upper:i"),
    ("Upsample", 1, 2, "height_scale:f mode:s scales:F width_scale:f"),
    ("Where", 3, 3, ""),
    ("SimplifiedLayerNormalization", 2, 2, "axis:i epsilon:f stash_type:i"),
    (
        "com.microsoft.Attention",
        2,
        7,
        f"{_HEADS} do_rotary:i past_present_share_buffer:i qkv_hidden_sizes:I rotary_embedding_dim:i",
    ),
    ("com.microsoft.BiasGelu", 2, 2, ""),
    ("com.microsoft.EmbedLayerNormalization", 7, 9, "epsilon:f mask_index_type:i"),
    (
        "com.microsoft.GroupQueryAttention",
        7,
        12,
        "do_rotary:i kv_num_heads:i local_window_size:i num_heads:i qk_output:i rotary_interleaved:i scale:f "
        "smooth_softmax:i softcap:f",
    ),
    ("com.microsoft.MultiHeadAttention", 1, 10, _HEADS),
    ("com.microsoft.QAttention", 5, 9, f"{_HEADS} do_rotary:i past_present_share_buffer:i"),
    (
        "com.microsoft.RotaryEmbedding",
        4,
        4,
        "interleaved:i is_packed_batching:i num_heads:i rotary_embedding_dim:i scale:f",
    ),
    ("com.microsoft.DequantizeLinear com.microsoft.QuantizeLinear", 2, 3, "axis:i"),
    ("com.microsoft.DynamicQuantizeLSTM", 12, 12, f"{_RECURRENT} input_forget:i"),
    ("com.microsoft.DynamicQuantizeMatMul", 3, 5, ""),
    ("com.microsoft.FastGelu", 1, 2, ""),
    ("com.microsoft.FusedConv", 2, 4, f"{_WINDOW} activation:s activation_params:F group:i"),
    (
        "com.microsoft.FusedGemm",
        2,
        3,
        "activation:s activation_alpha:f activation_beta:f activation_gamma:f alpha:f beta:f transA:i transB:i",
    ),
    ("com.microsoft.FusedMatMul", 2, 2, "alpha:f transA:i transB:i transBatchA:i transBatchB:i"),
    ("com.microsoft.GatherBlockQuantized", 3, 4, "bits:i block_size:i gather_axis:i quantize_axis:i"),
    ("com.microsoft.Gelu", 1, 1, ""),
    ("com.microsoft.MatMulIntegerToFloat", 4, 7, ""),
    ("com.microsoft.MatMulNBits", 3, 6, "K:i N:i accuracy_level:i bits:i block_size:i"),
    ("com.microsoft.QGemm", 6, 9, "alpha:f transA:i transB:i"),
    ("com.microsoft.QLinearAdd com.microsoft.QLinearMul", 7, 8, ""),
    (
        "com.microsoft.QLinearAveragePool",
        4,
        5,
        "auto_pad:s ceil_mode:i channels_last:i count_include_pad:i kernel_shape:I pads:I strides:I",
    ),
    ("com.microsoft.QLinearConcat", 5, ANY, "axis:i"),
    ("com.microsoft.QLinearGlobalAveragePool", 5, 5, "channels_last:i"),
    ("com.microsoft.QLinearLeakyRelu", 4, 5, "alpha:f"),
    ("com.microsoft.QLinearSigmoid", 4, 5, ""),
    ("com.microsoft.QLinearSoftmax", 4, 5, "axis:i opset:i"),
    ("com.microsoft.QLinearWhere", 9, 9, ""),
    ("com.microsoft.QuickGelu", 1, 1, "alpha:f"),
    ("com.microsoft.SkipLayerNormalization", 3, 5, "epsilon:f"),
    ("com.microsoft.SkipSimplifiedLayerNormalization", 3, 4, "epsilon:f"),
)
_BY_NAME = {name: row for row in _ROWS for name in row[0].split()}


class Schema(NamedTuple):
    fewest_inputs: int
    most_inputs: int
    attributes: dict[str, str]


def names() -> list[str]:
    return sorted(_BY_NAME)


@functools.lru_cache(maxsize=512)
def find(op: str) -> Schema | None:
    if op not in _BY_NAME:
        return None
    _, fewest, most, attributes = _BY_NAME[op]
    return Schema(fewest, most, {entry[:-2]: entry[-1] for entry in attributes.split()})
