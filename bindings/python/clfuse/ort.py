"""Finds the plugin execution provider for ONNX Runtime. It does not import ONNX Runtime."""

import os

from . import _library

__all__ = ["get_ep_name", "get_library_path"]


def get_ep_name() -> str:
    """The provider's name, as `onnxruntime.get_ep_devices()` gives it."""
    return "ClfuseExecutionProvider"


def get_library_path() -> str:
    """The library to give to `onnxruntime.register_execution_provider_library()`."""
    path = _library.library_path("clfuse_provider")
    if not os.path.exists(path):
        raise _library.Error(
            "this copy of clfuse was built without the provider for ONNX Runtime: install the headers of "
            "ONNX Runtime 1.24 or later, name their prefix in CMAKE_PREFIX_PATH, and install clfuse again "
            "with pip's --no-cache-dir",
            "unsupported",
        )
    return path
