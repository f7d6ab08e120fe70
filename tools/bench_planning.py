#!/usr/bin/env python3
"""Times loading and planning at 2,000 and 20,000 nodes. It fails if ten times the nodes take over 15 times as long.

Usage: tools/bench_planning.py build/clfuse [OPTION...]    The options go to `clfuse explain`.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SIZES = (2_000, 20_000)
MOST_GROWTH = 15
ROUNDS = 5

Node = dict[str, Any]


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


def processor_seconds(command: list[str]) -> float:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime


def time_planning(nodes: list[Node], clfuse: str, options: list[str]) -> float:
    graph = {
        "inputs": [{"name": "t0", "shape": [8, 8]}],
        "nodes": nodes,
        "outputs": nodes[-1]["outputs"],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.json"
        path.write_text(json.dumps(graph))
        command = [clfuse, "explain", str(path), "--target", "cpu", "--json", *options]
        return min(processor_seconds(command) for _ in range(ROUNDS))


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    worst = 0.0
    print(f"{'nodes':10}{SIZES[0]:>10,}{SIZES[1]:>10,}{'growth':>10}")
    for pattern in (chain, diamonds, fan):
        small, large = (
            time_planning(pattern(size), sys.argv[1], sys.argv[2:]) for size in SIZES
        )
        print(
            f"{pattern.__name__:10}{small * 1e3:7.0f} ms{large * 1e3:7.0f} ms{large / small:10.1f}",
            flush=True,
        )
        worst = max(worst, large / small)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
