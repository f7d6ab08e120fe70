#!/usr/bin/env python3
"""Measures time and memory at a usual size and at ten times that, in nodes, weights and batch.

Usage: tools/bench/scaling.py build/clfuse [OPTION...]    The options go to clfuse.

Nodes are loaded and planned. Weights and batches are also run, with their kernels cached, and what a tiny graph
costs is taken off. It fails if anything grows more than 15 times.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

MOST_GROWTH = 15
ROUNDS = 5

Node = dict[str, Any]
Graph = dict[str, Any]


class Cost(NamedTuple):
    ms: float  # Of processor time.
    megabytes: float  # Resident, at the peak.


def node(number: int, op: str, *inputs: int, **attrs: float) -> Node:
    return {
        "op": op,
        "inputs": [f"t{i}" for i in inputs],
        "outputs": [f"t{number}"],
        "attrs": attrs,
    }


def chain(size: int) -> list[Node]:
    return [
        node(n, ("Tanh", "Neg", "Transpose", "Sigmoid")[n % 4], n - 1)
        for n in range(1, size + 1)
    ]


def diamonds(size: int) -> list[Node]:
    return [
        node(n, "Tanh" if n % 3 == 1 else "Sigmoid", n - n % 3)
        if n % 3
        else node(n, "Mul", n - 2, n - 1)
        for n in range(1, size + 1)
    ]


def fan(size: int) -> list[Node]:
    return [node(n, "LeakyRelu", 0, alpha=n * 1e-5) for n in range(1, size)] + [
        node(size, "Concat", *range(size), axis=0)
    ]


def graph_of(pattern: Callable[[int], list[Node]], size: int) -> Graph:
    nodes = pattern(size)
    return {
        "inputs": [{"name": "t0", "shape": [8, 8]}],
        "nodes": nodes,
        "outputs": nodes[-1]["outputs"],
    }


def layers(rows: int, width: int, hidden: int) -> Graph:
    """Two dense layers."""
    shapes = {"up": [width, hidden], "down": [hidden, width]}
    return {
        "inputs": [{"name": "x", "shape": [rows, width]}],
        "constants": [
            {"name": name, "shape": shape, "random": {}}
            for name, shape in shapes.items()
        ],
        "nodes": [
            {"op": "MatMul", "inputs": ["x", "up"], "outputs": ["wide"]},
            {"op": "Tanh", "inputs": ["wide"], "outputs": ["bent"]},
            {"op": "MatMul", "inputs": ["bent", "down"], "outputs": ["y"]},
        ],
        "outputs": ["y"],
    }


def cost_of(command: list[str]) -> Cost:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return Cost(1e3 * (usage.ru_utime + usage.ru_stime), usage.ru_maxrss * 1024 / 1e6)


def measure(words: list[str], graphs: list[Graph]) -> list[Cost]:
    """The least cost of each, over alternating rounds."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{i}.json") for i in range(len(graphs))]
        for path, graph in zip(paths, graphs):
            path.write_text(json.dumps(graph))
        rounds = [
            [cost_of([sys.argv[1], *words, str(path), *sys.argv[2:]]) for path in paths]
            for _ in range(ROUNDS)
        ]
    return [Cost(*map(min, zip(*costs))) for costs in zip(*rounds)]


def report(name: str, small: Cost, large: Cost) -> float:
    cells = [f"{a:.0f} to {b:.0f} | {b / a:.1f}" for a, b in zip(small, large)]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return max(b / a for a, b in zip(small, large))


def main() -> int:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    print("| Work | Time, ms | Growth | Memory, MB | Growth |\n|---|--:|--:|--:|--:|")
    growths = []
    for pattern in (chain, diamonds, fan):
        graphs = list(map(partial(graph_of, pattern), (2_000, 20_000)))
        costs = measure(["explain", "--target", "cpu", "--json"], graphs)
        growths.append(report(f"{pattern.__name__}, 2,000 to 20,000 nodes", *costs))
    for name, graphs in {
        "weights, 100 MB to 1 GB": [layers(8, 2048, 6144), layers(8, 2048, 61440)],
        "batch, 4,096 to 40,960 rows": [
            layers(4096, 512, 512),
            layers(40960, 512, 512),
        ],
    }.items():
        run = ["bench", "--fusion", "auto", "--check", "none", "--runs", "1"]
        base, *costs = measure(run, [layers(1, 8, 8), *graphs])
        net = [
            Cost(cost.ms - base.ms, cost.megabytes - base.megabytes) for cost in costs
        ]
        growths.append(report(name, *net))
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
