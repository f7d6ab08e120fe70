"""The C API, through ctypes, which releases the GIL for each call. clfuse.h has the contracts."""

import sys
import weakref
from collections.abc import Callable
from ctypes import (
    CDLL,
    CFUNCTYPE,
    POINTER,
    byref,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_void_p,
)
from importlib import resources
from typing import Any

LogCallback = CFUNCTYPE(None, c_void_p, c_char_p)
ProgressCallback = CFUNCTYPE(c_int32, c_void_p, c_char_p, c_int32, c_int32)
ReadCallback = CFUNCTYPE(
    c_int32, c_void_p, c_char_p, POINTER(c_void_p), POINTER(c_size_t)
)

# The names of the values of clf_status.
_STATUSES = [
    "ok",
    "bad_input",
    "unsupported",
    "no_driver",
    "out_of_memory",
    "device_failed",
    "cancelled",
    "stale",
    "internal",
]


class Error(RuntimeError):
    """A failure in clfuse.

    `status` is "bad_input", "unsupported", "no_driver", "out_of_memory", "device_failed",
    "cancelled", "stale" or "internal".
    """

    __module__ = "clfuse"

    def __init__(self, message: str, status: str = "bad_input") -> None:
        super().__init__(message)
        self.status = status


def library_path(name: str) -> str:
    """The path of one of the package's shared libraries."""
    suffix = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
    return str(resources.files("clfuse") / "lib" / f"lib{name}{suffix}")


def text(value: bytes) -> str:
    """Names in a model need not be UTF-8. Those that are not survive the way back."""
    return value.decode(errors="surrogateescape")


def c_string(value: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"expected a str, not {value!r}")
    if "\0" in value:
        raise Error(f"{value!r} holds a NUL character")
    return value.encode(errors="surrogateescape")


def _check(status: int, *_: Any) -> Any:
    if status:
        raise Error(text(c.clf_last_error()), _STATUSES[status])


_STATUS = object()
_HANDLE = c_void_p
_NEW = POINTER(c_void_p)
_TEXT = POINTER(c_char_p)
_INT64S = POINTER(c_int64)

# The result and the parameters of each function. One that gives a status raises Error instead.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "last_error": (c_char_p,),
    "options_create": (_STATUS, _NEW),
    "options_set": (_STATUS, _HANDLE, c_char_p, c_char_p),
    "options_set_log": (_STATUS, _HANDLE, LogCallback, c_void_p),
    "options_release": (None, _HANDLE),
    "context_create": (_STATUS, _HANDLE, _NEW),
    "context_query": (_STATUS, _HANDLE, c_char_p, _TEXT),
    "context_release": (None, _HANDLE),
    "model_load": (_STATUS, c_char_p, _NEW),
    "model_load_with": (_STATUS, c_char_p, ReadCallback, c_void_p, _NEW),
    "model_count": (c_int32, _HANDLE, c_int32),
    "model_name": (c_char_p, _HANDLE, c_int32, c_int32),
    "model_dtype": (c_int32, _HANDLE, c_int32, c_int32),
    "model_rank": (c_int32, _HANDLE, c_int32, c_int32),
    "model_dim": (c_int64, _HANDLE, c_int32, c_int32, c_int32),
    "model_dim_name": (c_char_p, _HANDLE, c_int32, c_int32, c_int32),
    "model_metadata": (c_char_p, _HANDLE, c_char_p),
    "model_release": (None, _HANDLE),
    "tensor_wrap": (_STATUS, c_int32, c_int32, _INT64S, _INT64S, c_void_p, _NEW),
    "tensor_dtype": (c_int32, _HANDLE),
    "tensor_rank": (c_int32, _HANDLE),
    "tensor_shape": (_INT64S, _HANDLE),
    "tensor_data": (c_void_p, _HANDLE),
    "tensor_release": (None, _HANDLE),
    "runner_create": (_STATUS, _HANDLE, _HANDLE, _HANDLE, _NEW),
    "runner_set_input": (_STATUS, _HANDLE, c_char_p, _HANDLE),
    "runner_reset_input": (_STATUS, _HANDLE, c_char_p),
    "runner_prepare": (_STATUS, _HANDLE, ProgressCallback, c_void_p),
    "runner_run": (_STATUS, _HANDLE),
    "runner_cancel": (None, _HANDLE),
    "runner_output": (_STATUS, _HANDLE, c_char_p, _NEW),
    "runner_report": (_STATUS, _HANDLE, c_char_p, _TEXT),
    "runner_release": (None, _HANDLE),
}


def _load() -> CDLL:
    library = CDLL(library_path("clfuse"))
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(library, f"clf_{name}")
        function.argtypes = parameters
        function.restype = c_int32 if result is _STATUS else result
        if result is _STATUS:
            function.errcheck = _check
    return library


c = _load()


class Handle:
    """Owns what `create(*arguments, &handle)` makes, and stands for it in calls."""

    def __init__(self, create: Callable[..., Any], release: Any, *arguments: Any):
        self._as_parameter_ = c_void_p()
        create(*arguments, byref(self._as_parameter_))
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, release, self._as_parameter_).atexit = False


def ask(function: Callable[..., Any], *arguments: Any) -> str:
    """Calls a function whose last parameter receives a string."""
    answer = c_char_p()
    function(*arguments, byref(answer))
    return text(answer.value or b"")
