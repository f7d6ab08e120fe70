#!/usr/bin/env python3
"""Writes the graphs of `clfuse bench --suite` to tools/cli/assets/.

Weights are `random`, scaled so that activations keep about the same size from layer to layer. After changing a
graph, raise SUITE_VERSION in tools/cli/bench/suite.h.
"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

Entry = dict[str, Any]


class Graph:
    """Each method adds to the graph, and returns the name of the tensor that it made."""

    def __init__(self) -> None:
        self.inputs: list[Entry] = []
        self.constants: list[Entry] = []
        self.nodes: list[Entry] = []
        self.counts: Counter[str] = Counter()

    def fresh(self, stem: str) -> str:
        self.counts[stem] += 1
        return f"{stem}{self.counts[stem]}"

    def input(self, name: str, *shape: int | str, dtype: str = "f32") -> str:
        self.inputs.append({"name": name, "dtype": dtype, "shape": shape})
        return name

    def constant(self, **fields: Any) -> str:
        name = self.fresh("w")
        self.constants.append({"name": name, **fields})
        return name

    def random(self, shape: Sequence[int], low: float, high: float) -> str:
        spec = {
            "seed": len(self.constants) + 1,
            "low": float(f"{low:.3g}"),
            "high": float(f"{high:.3g}"),
        }
        return self.constant(shape=shape, random=spec)

    def weight(self, shape: Sequence[int], variance: float) -> str:
        bound = math.sqrt(3 * variance)
        return self.random(shape, -bound, bound)

    def bias(self, width: int) -> str:
        return self.random([width], -0.1, 0.1)

    def scalar(self, value: float) -> str:
        return self.constant(shape=[], data=[value])

    def op(self, op: str, *inputs: str, **attrs: Any) -> str:
        name = self.fresh(op.lower())
        node = {"op": op, "name": name, "inputs": inputs, "outputs": [name]}
        self.nodes.append(node | {"attrs": attrs} if attrs else node)
        return name

    def reshape(self, x: str, *shape: int) -> str:
        return self.op(
            "Reshape", x, self.constant(dtype="i64", shape=[len(shape)], data=shape)
        )

    def conv(
        self,
        x: str,
        inputs: int,
        outputs: int,
        size: int,
        stride: int = 1,
        group: int = 1,
    ) -> str:
        weight = self.weight(
            [outputs, inputs // group, size, size], 2 * group / (inputs * size * size)
        )
        attrs: Entry = {"pads": [size // 2] * 4} if size > 1 else {}
        attrs |= {"strides": [stride] * 2} if stride > 1 else {}
        attrs |= {"group": group} if group > 1 else {}
        return self.op("Conv", x, weight, **attrs)

    def batch_norm(self, x: str, width: int, gain: float = 1.0) -> str:
        scale, variance = (
            self.random([width], 0.8 * gain, 1.2 * gain),
            self.random([width], 0.8, 1.2),
        )
        return self.op(
            "BatchNormalization", x, scale, self.bias(width), self.bias(width), variance
        )

    def conv_bn(
        self,
        x: str,
        inputs: int,
        outputs: int,
        size: int,
        gain: float = 1.0,
        **how: int,
    ) -> str:
        return self.batch_norm(
            self.conv(x, inputs, outputs, size, **how), outputs, gain
        )

    def relu6(self, x: str) -> str:
        return self.op("Clip", x, self.scalar(0), self.scalar(6))

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.op(
            "Add",
            self.op("MatMul", x, self.weight([inputs, outputs], 1 / inputs)),
            self.bias(outputs),
        )

    def classify(self, x: str, width: int) -> str:
        return self.dense(
            self.op("Flatten", self.op("GlobalAveragePool", x)), width, 1000
        )

    def layer_norm(self, x: str, width: int) -> str:
        return self.op(
            "LayerNormalization", x, self.random([width], 0.8, 1.2), self.bias(width)
        )

    def attend(self, q: str, transposed_k: str, v: str, depth: int) -> str:
        scores = self.op(
            "Mul", self.op("MatMul", q, transposed_k), self.scalar(depth**-0.5)
        )
        return self.op("MatMul", self.op("Softmax", scores), v)

    def text(self, name: str, output: str) -> str:
        def lines(entries: list[Entry]) -> str:
            return (
                "["
                + ",".join("\n    " + json.dumps(entry) for entry in entries)
                + "\n  ]"
            )

        return (
            f'{{\n  "clfuse": 1,\n  "name": "{name}",\n  "opset": 20,\n  "inputs": {lines(self.inputs)},\n'
            f'  "constants": {lines(self.constants)},\n  "nodes": {lines(self.nodes)},\n'
            f'  "outputs": ["{output}"]\n}}\n'
        )


def add_relu(g: Graph) -> str:
    return g.op(
        "Relu",
        g.op(
            "Add", g.input("a", "batch", 2048, 2048), g.input("b", "batch", 2048, 2048)
        ),
    )


def mul_add(g: Graph) -> str:
    return g.op(
        "Add",
        g.op("Mul", g.input("x", "batch", 2048, 2048), g.weight([2048], 1)),
        g.bias(2048),
    )


def conv_bn_relu(g: Graph) -> str:
    return g.op("Relu", g.conv_bn(g.input("x", "batch", 32, 112, 112), 32, 64, 3))


def conv_add_relu(g: Graph) -> str:
    product = g.conv(g.input("x", "batch", 64, 56, 56), 64, 256, 1)
    return g.op("Relu", g.op("Add", product, g.input("skip", "batch", 256, 56, 56)))


def matmul_add(g: Graph) -> str:
    return g.dense(g.input("x", "batch", 1024, 256), 256, 1024)


def layer_norm(g: Graph) -> str:
    """As exporters spell it, in nine nodes."""
    x, axes = (
        g.input("x", "batch", 4096, 1024),
        g.constant(dtype="i64", shape=[1], data=[-1]),
    )
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes))
    variance = g.op("ReduceMean", g.op("Pow", centred, g.scalar(2)), axes)
    normal = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, g.scalar(1e-5))))
    return g.op("Add", g.op("Mul", normal, g.random([1024], 0.8, 1.2)), g.bias(1024))


def branches(g: Graph) -> str:
    x = g.input("x", "batch", 32, 14, 14)
    return g.op(
        "Concat", *(g.op("Relu", g.batch_norm(x, 32)) for _ in range(12)), axis=1
    )


def depthwise_pointwise(g: Graph) -> str:
    x = g.relu6(g.conv_bn(g.input("x", "batch", 128, 56, 56), 128, 128, 3, group=128))
    return g.relu6(g.conv_bn(x, 128, 128, 1))


def attention(g: Graph) -> str:
    q, k, v = (g.input(name, "batch", 8, 512, 64) for name in "qkv")
    return g.attend(q, g.op("Transpose", k, perm=[0, 1, 3, 2]), v, 64)


def sgemm(g: Graph) -> str:
    return g.op(
        "MatMul", g.input("a", "batch", 1024, 1024), g.weight([1024, 1024], 1 / 1024)
    )


def resnet50(g: Graph) -> str:
    x = g.op(
        "Relu", g.conv_bn(g.input("image", "batch", 3, 224, 224), 3, 64, 7, stride=2)
    )
    x, width = (
        g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]),
        64,
    )
    for inner, blocks, first_stride in [
        (64, 3, 1),
        (128, 4, 2),
        (256, 6, 2),
        (512, 3, 2),
    ]:
        for block in range(blocks):
            stride = 1 if block else first_stride
            y = g.op("Relu", g.conv_bn(x, width, inner, 1))
            y = g.op("Relu", g.conv_bn(y, inner, inner, 3, stride=stride))
            y = g.conv_bn(y, inner, 4 * inner, 1, gain=0.25)
            skip = (
                x
                if block
                else g.conv_bn(x, width, 4 * inner, 1, gain=0.7, stride=stride)
            )
            x, width = g.op("Relu", g.op("Add", y, skip)), 4 * inner
    return g.classify(x, width)


def mobilenet_v2(g: Graph) -> str:
    x, width = (
        g.relu6(g.conv_bn(g.input("image", "batch", 3, 224, 224), 3, 32, 3, stride=2)),
        32,
    )
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]
    for expansion, outputs, blocks, first_stride in stages:
        for block in range(blocks):
            inner = width * expansion
            y = g.relu6(g.conv_bn(x, width, inner, 1)) if expansion > 1 else x
            y = g.relu6(
                g.conv_bn(
                    y, inner, inner, 3, stride=1 if block else first_stride, group=inner
                )
            )
            y = g.conv_bn(y, inner, outputs, 1, gain=0.25 if block else 0.7)
            x, width = g.op("Add", x, y) if block else y, outputs
    return g.classify(g.relu6(g.conv_bn(x, width, 1280, 1)), 1280)


def bert_medium(g: Graph) -> str:
    layers, width, heads, tokens = 8, 512, 8, 128

    def project(x: str, *perm: int) -> str:
        return g.op(
            "Transpose", g.reshape(g.dense(x, width, width), 0, 0, heads, -1), perm=perm
        )

    words = g.op(
        "Gather",
        g.weight([30522, width], 1),
        g.input("input_ids", "batch", tokens, dtype="i64"),
    )
    x = g.layer_norm(g.op("Add", words, g.weight([tokens, width], 1)), width)
    for _ in range(layers):
        mixed = g.attend(
            project(x, 0, 2, 1, 3),
            project(x, 0, 2, 3, 1),
            project(x, 0, 2, 1, 3),
            width // heads,
        )
        mixed = g.reshape(g.op("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, width)
        x = g.layer_norm(g.op("Add", g.dense(mixed, width, width), x), width)
        hidden = g.op("Gelu", g.dense(x, width, 4 * width))
        x = g.layer_norm(g.op("Add", g.dense(hidden, 4 * width, width), x), width)
    return x


SUITE: list[Callable[[Graph], str]] = [
    add_relu,
    mul_add,
    conv_bn_relu,
    conv_add_relu,
    matmul_add,
    layer_norm,
    branches,
    depthwise_pointwise,
    attention,
    sgemm,
    resnet50,
    mobilenet_v2,
    bert_medium,
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(__file__).parents[1] / "cli" / "assets",
    )
    folder = parser.parse_args().folder
    for build in SUITE:
        graph = Graph()
        output = build(graph)
        (folder / f"suite_{build.__name__}.json").write_text(
            graph.text(build.__name__, output)
        )


if __name__ == "__main__":
    main()
