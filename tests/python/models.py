"""Small ONNX models for the tests."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx.parser
from numpy.typing import NDArray
from onnx import numpy_helper

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def model(graph: str, opset: int = 21, **weights: NDArray[Any]) -> bytes:
    """From ONNX's text syntax."""
    opsets = f'["" : {opset}]'
    proto = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {opsets}> {graph}")
    for name, array in weights.items():
        proto.graph.initializer.append(numpy_helper.from_array(array, name))
    return bytes(proto.SerializeToString())


def random(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)
