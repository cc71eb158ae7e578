"""Gemm, MatMul and Einsum nodes."""

import numpy as np
import pineon
import pytest
from pineon.native.layers import Epilogue
from support.array_cases import Cases
from support.array_oracles import assert_close, assert_same
from support.graphs import run_node

pytestmark = pytest.mark.host  # these test the lowering; the kernels have their own tests


@pytest.mark.parametrize("constant", [(), (1,), (1, 2)])
@pytest.mark.parametrize("c_shape", [None, (), (5,), (1, 5), (3, 1), (3, 5)])
@pytest.mark.parametrize("transposed", [(0, 0), (1, 1)])
def test_gemm(transposed, c_shape, constant):
    cases = Cases(0)
    a, b, c = cases.floats(3, 4), cases.floats(4, 5), None if c_shape is None else cases.floats(*c_shape)
    expected = np.maximum(0.5 * a.astype(np.float64) @ b + (0 if c is None else 3 * c), 0)
    given = [x.T if flag else x for x, flag in zip((a, b), transposed, strict=True)]
    attributes = {"transA": transposed[0], "transB": transposed[1], "alpha": 0.5, "beta": 3.0}
    assert_close(run_node("Gemm", *given, c, constant=constant, epilogue=Epilogue(low=0), **attributes), expected)


@pytest.mark.parametrize("constant", [(), (0,), (1,)])
@pytest.mark.parametrize(
    "shapes",
    [
        ((4,), (4,)),
        ((4,), (2, 4, 3)),
        ((2, 3, 4), (4,)),
        ((3, 4), (1, 1, 4, 5)),
        ((2, 3, 2, 4), (4, 5)),
        ((2, 1, 3, 4), (3, 4, 5)),
        ((3, 0), (0, 2)),
        ((0, 4), (4, 2)),
    ],
)
def test_matmul(shapes, constant):
    a, b = (Cases(0).floats(*shape) for shape in shapes)
    assert_close(run_node("MatMul", a, b, constant=constant), np.matmul(a.astype(np.float64), b))


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
def test_matmul_does_not_round_wide_types_to_float32(dtype):
    a, b = np.array([[2**25 + 1, 3]], dtype), np.array([[1, 2], [5, 7]], dtype)
    y = run_node("MatMul", a, b)
    assert y.dtype == dtype
    assert_same(y, a @ b)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ij->ji", [(2, 3)]),
        ("ij->i", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("...ii -> ...i", [(2, 3, 3)]),
        ("i,i", [(4,), (4,)]),
        ("j,i", [(4,), (3,)]),
        ("bhqd,bhkd->bhqk", [(1, 2, 3, 4), (1, 2, 5, 4)]),
        ("bchw,bkc->bkhw", [(2, 3, 4, 5), (2, 6, 3)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,ij->j", [(3, 1), (1, 4)]),
        ("ab,bc,cd,ex->da", [(2, 3), (3, 4), (4, 5), (2, 2)]),
        ("->", [()]),
    ],
)
def test_einsum(equation, shapes):
    cases = Cases(equation)
    arrays = [cases.floats(*shape) for shape in shapes]
    expected = np.asarray(np.einsum(equation, *(array.astype(np.float64) for array in arrays)))
    assert_close(run_node("Einsum", *arrays, equation=equation), expected)


@pytest.mark.parametrize("equation", ["ij", "ijk,jk", "ij,ij", "ii,jk", "ij,jk->iz", "ij,jk->ii", "i1,jk", "i..j,jk"])
def test_a_bad_equation_is_refused(equation):
    with pytest.raises(pineon.Error):
        run_node("Einsum", np.zeros((2, 3), np.float32), np.zeros((3, 4), np.float32), equation=equation)


@pytest.mark.parametrize("constant", [(), (1, 2)])
@pytest.mark.parametrize("shape", [(4,), (2, 4, 3), (0, 4, 3)])
def test_gemm_with_any_rank_on_the_left(shape, constant):
    cases = Cases(0)
    a, b, c = cases.floats(*shape), cases.floats(5, 4), cases.floats(5)
    expected = (a if a.ndim == 1 else a.swapaxes(1, 2)).astype(np.float64) @ b.T + c
    assert_close(run_node("Gemm", a, b, c, constant=constant, transA=1, transB=1), expected)
