"""Between NumPy's arrays and the library's tensors."""

import importlib
from ctypes import byref, c_int64, c_void_p, memmove
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._library import Error, Handle, c, c_string

Array: TypeAlias = NDArray[Any]

# For each value of clf_dtype, ONNX's name and NumPy's. ml_dtypes adds the later floats to NumPy.
# No array holds elements that share a byte.
DTYPES: list[tuple[str, str | None]] = [
    ("float", "float32"),
    ("float16", "float16"),
    ("int64", "int64"),
    ("int32", "int32"),
    ("int8", "int8"),
    ("uint8", "uint8"),
    ("bool", "bool"),
    ("double", "float64"),
    ("bfloat16", "bfloat16"),
    ("int16", "int16"),
    ("uint16", "uint16"),
    ("uint32", "uint32"),
    ("uint64", "uint64"),
    ("int4", None),
    ("uint4", None),
    ("int2", None),
    ("uint2", None),
    ("float8e4m3fn", "float8_e4m3fn"),
    ("float8e4m3fnuz", "float8_e4m3fnuz"),
    ("float8e5m2", "float8_e5m2"),
    ("float8e5m2fnuz", "float8_e5m2fnuz"),
    ("float8e8m0", "float8_e8m0fnu"),
    ("float4e2m1", None),
]
_CODES = {name: code for code, (_, name) in enumerate(DTYPES)}


def _numpy_dtype(name: str, code: int) -> np.dtype[Any]:
    onnx_name, numpy_name = DTYPES[code]
    if numpy_name is None:
        raise Error(f'"{name}" is {onnx_name}, which NumPy cannot hold', "unsupported")
    if numpy_name not in np.sctypeDict:
        importlib.import_module("ml_dtypes")
    return np.dtype(numpy_name)


def as_array(name: str, value: ArrayLike, declared: int | None) -> Array:
    """An array is copied only if it is misaligned or byte-swapped. Lists take the declared dtype."""
    if declared is not None and type(value) in (list, tuple, bool, int, float):
        return np.array(value, _numpy_dtype(name, declared))
    array = np.asarray(value)
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def bind(runner: Handle, name: str, array: Array) -> None:
    """The runner reads the array's memory until the input is bound again or reset."""
    code = _CODES.get(array.dtype.name)
    if code is None:
        raise Error(f'input "{name}" has the unsupported dtype {array.dtype}')
    axes = c_int64 * array.ndim
    shape, strides, tensor = axes(*array.shape), axes(*array.strides), c_void_p()
    try:
        c.clf_tensor_wrap(
            code, array.ndim, shape, strides, array.ctypes.data, byref(tensor)
        )
        c.clf_runner_set_input(runner, c_string(name), tensor)
    finally:
        c.clf_tensor_release(tensor)


def copy_output(runner: Handle, name: str) -> Array:
    tensor = c_void_p()
    c.clf_runner_output(runner, c_string(name), byref(tensor))
    shape = c.clf_tensor_shape(tensor)[: c.clf_tensor_rank(tensor)]
    array = np.empty(shape, _numpy_dtype(name, c.clf_tensor_dtype(tensor)))
    if array.size:
        memmove(array.ctypes.data, c.clf_tensor_data(tensor), array.nbytes)
    return array
