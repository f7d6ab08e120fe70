"""Runs ONNX models on OpenCL devices, as fused kernels made at run time."""

from . import _library
from ._library import Error
from ._model import NodeArg
from ._session import InferenceSession

__all__ = ["Error", "InferenceSession", "NodeArg"]
__version__: str = _library.text(_library.c.clf_version())
