"""Loads a model, and describes its inputs and outputs."""

import os
from ctypes import c_char_p, c_void_p, cast
from dataclasses import dataclass
from typing import Any

from ._library import Handle, ReadCallback, c, c_string, text
from ._tensors import DTYPES

INPUT, OUTPUT = 0, 1
_NAME_IN_MEMORY = b"<bytes>"


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as ONNX Runtime describes it. What is not declared is None."""

    __module__ = "clfuse"

    name: str
    type: str | None
    """Such as "tensor(float)"."""
    shape: list[int | str | None] | None
    """A free axis is its name, or None if it has none."""


class Model(Handle):
    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self._source = source  # The library does not copy a model's bytes.
        if not isinstance(source, bytes):
            path = c_string(os.fspath(source))
            super().__init__(c.clf_model_load, c.clf_model_release, path)
            return

        def read(_: int, name: bytes, data: Any, size: Any) -> bool:
            data[0], size[0] = cast(c_char_p(source), c_void_p), len(source)
            return name != _NAME_IN_MEMORY

        arguments = _NAME_IN_MEMORY, ReadCallback(read), None
        super().__init__(c.clf_model_load_with, c.clf_model_release, *arguments)

    def names(self, side: int) -> list[str]:
        count = c.clf_model_count(self, side)
        return [text(c.clf_model_name(self, side, index)) for index in range(count)]

    def dtype(self, side: int, index: int) -> int | None:
        code: int = c.clf_model_dtype(self, side, index)
        return None if code < 0 else code

    def describe(self, side: int, names: list[str]) -> list[NodeArg]:
        """A name that is not among the model's own has no declaration."""
        indices = {name: index for index, name in enumerate(self.names(side))}
        return [self._describe(side, indices.get(name, -1), name) for name in names]

    def _describe(self, side: int, index: int, name: str) -> NodeArg:
        code, rank = self.dtype(side, index), c.clf_model_rank(self, side, index)
        shape = [self._extent(side, index, axis) for axis in range(rank)]
        kind = None if code is None else f"tensor({DTYPES[code][0]})"
        return NodeArg(name, kind, None if rank < 0 else shape)

    def _extent(self, side: int, index: int, axis: int) -> int | str | None:
        extent: int = c.clf_model_dim(self, side, index, axis)
        name = c.clf_model_dim_name(self, side, index, axis)
        return extent if extent >= 0 else text(name) if name else None
