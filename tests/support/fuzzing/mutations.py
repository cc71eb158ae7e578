"""Changes that leave a file well formed but wrong, and changes to its bytes."""

import copy

import flatbuffers
import numpy as np
import onnx

INTEGERS = [0, 0, 1, 1, -1, -1, 2, 2, 3, 4, 5, 7, -2, -5, 64, 255, 4096, 65536, 2**31 - 1, -(2**31)]
WIDE_INTEGERS = [*INTEGERS, 2**31, 2**32, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -0.0, -1.0, 0.5, 2.0, 1e-30, 1e-45, 1e4, 1e30, float("inf"), -float("inf"), float("nan")]
WORDS = [b"", b"SAME_UPPER", b"VALID", b"linear", b"cubic", b"reflect", b"wrap", b"NHWC", b"CRD", b"\xff\x1b[2J"]
ATTRIBUTES = ["axis", "axes", "strides", "pads", "dilations", "group", "perm", "layout", "epilogue", "clamp"]
OPERATORS = [schema.name for schema in onnx.defs.get_all_schemas()]


def mutated(seed, random):
    """The bytes of a model made from `seed`. `random` is a `random.Random`."""
    on_bytes = random.random() < 0.15
    is_onnx = isinstance(seed, onnx.ModelProto)
    model = copy.deepcopy(seed)
    for _ in range(0 if on_bytes else random.choice([1, 1, 1, 2, 3])):
        (_mutate_onnx if is_onnx else _mutate_tflite)(model, random)
    data = serialized(model)
    return _mutate_bytes(bytearray(data), random) if on_bytes else data


def serialized(model):
    if isinstance(model, bytes):
        return model
    if isinstance(model, onnx.ModelProto):
        return model.SerializeToString()
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _mutate_bytes(data, random):
    for _ in range(random.choice([1, 2, 8])):
        at = random.randrange(len(data) + 1)
        size = random.choice([1, 1, 1, 4, 8])
        data[at : at + size] = random.choice([random.randbytes(size), b"\xff" * size, bytes(size), b""])
    return bytes(data[: random.randrange(len(data) + 1)] if random.random() < 0.1 else data)


def _mutate_list(items, values, random):
    """Changes, drops or adds an entry of a list or a repeated field."""
    action = random.random()
    if items and action < 0.75:
        items[random.randrange(len(items))] = random.choice(values)
    elif items and action < 0.9:
        del items[random.randrange(len(items))]
    else:
        items.append(random.choice(values))


def _mutate_values(array, random):
    array = array.copy()
    if array.size and array.dtype.kind in "iuf":
        values = FLOATS if array.dtype.kind == "f" else WIDE_INTEGERS
        with np.errstate(all="ignore"):
            where = random.choice([random.randrange(array.size)] * 3 + [slice(None)])
            array.reshape(-1)[where] = np.array(random.choice(values)).astype(array.dtype)
    return array


def _graphs(graph):
    yield graph
    for attribute in (attribute for node in graph.node for attribute in node.attribute if attribute.g.node):
        yield from _graphs(attribute.g)


def _mutate_onnx(model, random):
    graphs = list(_graphs(model.graph))
    graph = random.choice(graphs)
    node = random.choice(graph.node)
    names = ["", "absent", *(name for own in graphs for each in own.node for name in (*each.input, *each.output))]
    kind = random.choice(["attribute"] * 5 + ["constant"] * 5 + ["input"] * 4 + ["edge", "edge", "new", "op", "opset"])
    if len(graphs) > 1 and random.random() < 0.3:
        values = [onnx.helper.make_empty_tensor_value_info(name) for name in names]
        side, value = random.choice([graph.input, graph.output]), random.choice(values)
        side.pop(random.randrange(len(side))) if side and random.random() < 0.6 else None
        side.insert(random.randrange(len(side) + 1), value) if random.random() < 0.7 else None
    elif kind == "attribute" and node.attribute:
        _mutate_attribute(random.choice(node.attribute), random)
    elif kind == "constant" and graph.initializer:
        _mutate_constant(random.choice(graph.initializer), random)
    elif kind == "edge":
        _mutate_list(random.choice([node.input, node.input, node.output]), names, random)
    elif kind == "new":
        value = random.choice(
            [random.choice(WIDE_INTEGERS), random.choices(INTEGERS, k=random.choice([1, 2, 4])), "NHWC"]
        )
        node.attribute.append(onnx.helper.make_attribute(random.choice(ATTRIBUTES), value))
    elif kind == "op":
        node.op_type = random.choice(OPERATORS)
    elif kind == "opset":
        model.opset_import[0].version = random.randrange(25)
    elif graph.input:
        tensor = random.choice([graph.input[0], random.choice(graph.input)]).type.tensor_type
        if random.random() < 0.25:
            tensor.elem_type = random.randrange(18)
        else:
            sizes = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
            _mutate_list(sizes, random.choice([WIDE_INTEGERS, [None]]), random)
            del tensor.shape.dim[:]
            for size in sizes:
                tensor.shape.dim.add(dim_value=size)


def _mutate_attribute(attribute, random):
    if random.random() < 0.08:
        attribute.type = random.choice([1, 2, 3, 4, 6, 7, 8])
    elif attribute.type == attribute.INTS:
        _mutate_list(attribute.ints, WIDE_INTEGERS, random)
    elif attribute.type == attribute.TENSOR:
        _mutate_constant(attribute.t, random)
    else:
        attribute.i, attribute.f, attribute.s = map(random.choice, (WIDE_INTEGERS, FLOATS, WORDS))


def _mutate_constant(tensor, random):
    action = random.random()
    try:
        array = onnx.numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError, MemoryError):  # it has been damaged already
        return
    if action < 0.1:
        _mutate_list(tensor.dims, WIDE_INTEGERS, random)
    elif action < 0.15:
        tensor.data_type = random.randrange(24)
    elif array.dtype.kind in "iufb":
        if action < 0.4:
            shape = list(array.shape)
            _mutate_list(shape, [0, 1, 1, 2, 3], random)
            array = (
                np.resize(array, shape) if np.prod(shape, dtype=float) < 1e5 and max(shape, default=0) < 1e5 else array
            )
        elif action < 0.5:
            with np.errstate(all="ignore"):
                array = array.astype(random.choice(["f2", "f4", "f8", "i1", "u1", "i4", "i8", "?"]))
        else:
            array = _mutate_values(array, random)
        tensor.CopyFrom(onnx.numpy_helper.from_array(array, tensor.name))


def _mutate_field(owner, field, values, random):
    current = getattr(owner, field)
    items = [] if current is None else np.asarray(current).tolist()
    _mutate_list(items, values, random)
    setattr(owner, field, items)


def _mutate_tflite(model, random):
    graph = random.choice(model.subgraphs)
    operator, tensor = random.choice(graph.operators), random.choice(graph.tensors)
    indices = [-1, -2, 1000, *list(range(len(graph.tensors))) * 2]
    buffer = model.buffers[tensor.buffer % len(model.buffers)]
    kind = random.choice(
        ["option"] * 3 + ["shape"] * 3 + ["data"] * 3 + ["scale", "scale", "edge", "edge", "type", "op"]
    )
    if kind == "option" and operator.builtinOptions and vars(operator.builtinOptions):
        field, value = random.choice(list(vars(operator.builtinOptions).items()))
        if field in ("newShape", "squeezeDims"):
            _mutate_field(operator.builtinOptions, field, INTEGERS, random)
        elif isinstance(value, (int, float)):
            is_size = field.startswith(("stride", "dilation", "filter", "depth", "axis", "num")) or "Mask" in field
            values = FLOATS if isinstance(value, float) else INTEGERS if is_size else range(7)
            setattr(operator.builtinOptions, field, type(value)(random.choice(values)))
    elif kind == "option" and operator.customOptions is not None:
        operator.customOptions = list(_mutate_bytes(bytearray(operator.customOptions), random))
    elif kind == "data" and buffer.data is not None:
        data = np.array(buffer.data, np.uint8)
        words = data[: len(data) // 4 * 4].view(np.int32 if tensor.type else np.float32)
        buffer.data = data[: len(data) // 2] if random.random() < 0.2 else _mutate_values(words, random).view(np.uint8)
    elif kind == "scale" and tensor.quantization:
        tensor.quantization.quantizedDimension = random.choice(
            [tensor.quantization.quantizedDimension] * 9 + [-1, 1, 9]
        )
        _mutate_field(tensor.quantization, *random.choice([("scale", FLOATS), ("zeroPoint", WIDE_INTEGERS)]), random)
    elif kind == "edge":
        _mutate_field(random.choice([operator, operator, graph]), random.choice(["inputs", "outputs"]), indices, random)
    elif kind == "type":
        tensor.type, tensor.buffer = random.randrange(18), random.choice([tensor.buffer] * 5 + [0, 1, 1000])
    elif kind == "op":
        code = model.operatorCodes[operator.opcodeIndex]
        code.builtinCode = random.choice([random.randrange(165)] * 4 + [118, 119, 129, 142, 143, 144])
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    else:
        _mutate_field(tensor, "shape", INTEGERS, random)
