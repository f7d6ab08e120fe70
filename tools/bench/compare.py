#!/usr/bin/env python3
"""Times clfuse against its peers in alternating rounds, and prints a Markdown table.

pip install -r tools/bench/requirements.txt
tools/models/export_models.py build/models
tools/bench/compare.py build/models/* --peers onnxruntime,tinygrad --levels auto,none

A model is an ONNX file, or a folder with model.onnx. Beside it lie INPUT.npy for each input and, unless
ONNX Runtime is to supply them, the right answers in expected.npz. A peer that fails, is wrong or runs out
of time gets a row that says so. If clfuse does, the exit status is 1.
"""

import argparse
import multiprocessing
import os
import platform
import sys
import tempfile
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median, quantiles
from typing import Any

import numpy as np
from engines import LEVELS, PEERS, Arrays, Clfuse, Engine, Task

WARM_UP_RUNS = 3  # tinygrad's JIT replays from the third.
# Thread pools spin for a while after a run, at the next engine's cost.
SETTLE_SECONDS = 0.1
HEADER = """\
| Work | By | ms | Kernels alone, ms | clfuse's time over this | Note |
|---|---|--:|--:|--:|---|"""


def one_turn(engine: Engine, runs: int) -> tuple[float, float | None]:
    engine.run()  # The others have had the caches.
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        engine.run()
        times.append((time.perf_counter() - start) * 1000)
    return median(times), engine.device_ms() if engine.device_ms else None


def serve(pipe: Connection, start: Callable[[Task], Engine], task: Task) -> None:
    """An engine's process: it sends its answer, and then takes a turn whenever it is asked."""
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        engine = start(task)
        for _ in range(WARM_UP_RUNS):
            answer = engine.run()
        pipe.send((engine.about, answer))
        while True:
            pipe.send(one_turn(engine, pipe.recv()))
    except EOFError:
        pass
    except Exception as error:  # noqa: BLE001 - whatever a peer raises is its row.
        pipe.send(
            RuntimeError(
                "failed: " + (" ".join(str(error).split()) or type(error).__name__)
            )
        )


def check(name: str, got: np.ndarray, want: np.ndarray, tolerance: float) -> None:
    """The rule of `clfuse verify --expect`, but for axes of extent 1, which some peers add."""
    got, want = got.squeeze(), want.squeeze()
    if got.shape != want.shape:
        raise RuntimeError(
            f"wrong: {name} has shape {list(got.shape)}, not {list(want.shape)}"
        )
    if want.dtype.kind != "f":
        tolerance = 0
    finite = want[np.isfinite(want)].astype(float)
    typical = np.sqrt(np.mean(finite**2)) if finite.size else 0
    right = np.isclose(
        got, want, rtol=tolerance, atol=tolerance * typical, equal_nan=True
    )
    if not right.all():
        raise RuntimeError(
            f"wrong: {np.sum(~right)} of the {right.size} elements of {name}"
        )


class Entry:
    """An engine on one model: its process, and its times or why it has none."""

    def __init__(
        self, name: str, task: Task, expected: Arrays, args: argparse.Namespace
    ) -> None:
        self.name, self.time_limit = name, args.time_limit
        self.about = self.failure = ""
        self.ms: list[float] = []
        self.device_ms: list[float] = []
        self.pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(
            target=serve, args=(theirs, (LEVELS | PEERS)[name], task), daemon=True
        )
        self.process.start()
        theirs.close()
        try:
            self.about, answer = self.receive()
            for (output, want), got in zip(expected.items(), answer):
                check(output, got, want, args.tolerance)
        except RuntimeError as error:
            self.stop(str(error))

    def receive(self) -> Any:
        if not self.pipe.poll(self.time_limit):
            raise RuntimeError(f"no answer in {self.time_limit:g} s")
        try:
            reply = self.pipe.recv()
        except (EOFError, OSError):
            self.process.join(1)
            raise RuntimeError(f"crashed with status {self.process.exitcode}") from None
        if isinstance(reply, RuntimeError):
            raise reply
        return reply

    def take_turn(self, runs: int) -> None:
        time.sleep(SETTLE_SECONDS)
        try:
            self.pipe.send(runs)
            ms, device_ms = self.receive()
        except (RuntimeError, OSError) as error:
            self.stop(str(error))
            return
        self.ms.append(ms)
        self.device_ms += [device_ms] if device_ms else []

    def stop(self, failure: str = "") -> None:
        self.failure = self.failure or failure
        self.process.kill()
        self.process.join()


def load_case(path: Path) -> tuple[Path, Arrays, Arrays]:
    model = path / "model.onnx" if path.is_dir() else path
    if not model.is_file():
        raise RuntimeError(f"there is no {model}")
    inputs = {
        file.stem: np.load(file).copy(order="C")
        for file in sorted(model.parent.glob("*.npy"))
    }
    if model.with_name("expected.npz").exists():
        return model, inputs, dict(np.load(model.with_name("expected.npz")))
    import onnxruntime

    session = onnxruntime.InferenceSession(
        str(model), providers=["CPUExecutionProvider"]
    )
    inputs = {
        item.name: inputs[item.name]
        for item in session.get_inputs()
        if item.name in inputs
    }
    return (
        model,
        inputs,
        dict(
            zip(
                (item.name for item in session.get_outputs()), session.run(None, inputs)
            )
        ),
    )


def race(path: Path, device: str, args: argparse.Namespace) -> list[Entry]:
    model, inputs, expected = load_case(path)
    entries = []
    with tempfile.TemporaryDirectory() as scratch:
        task = Task(
            model,
            inputs,
            list(expected),
            args.library,
            dict(args.option),
            device,
            args.threads,
            Path(scratch),
        )
        for name in args.levels + args.peers:
            print(f"{path}: starting {name}", file=sys.stderr, flush=True)
            entries.append(Entry(name, task, expected, args))
        for number in range(args.rounds):
            for entry in entries[:: -1 if number % 2 else 1]:
                if not entry.failure:
                    entry.take_turn(args.runs)
        for entry in entries:
            entry.stop()
    return entries


def row(work: str, entry: Entry, base: Entry) -> str:
    ms = device_ms = ratio = ""
    if not entry.failure:
        ms = f"{median(entry.ms):.4g}"
        device_ms = f"{median(entry.device_ms):.4g}" if entry.device_ms else ""
    if not entry.failure and not base.failure and entry is not base:
        ratios = [ours / theirs for ours, theirs in zip(base.ms, entry.ms)]
        low, middle, high = quantiles(ratios, method="inclusive")
        ratio = f"{middle:.2f} ({low:.2f} to {high:.2f})"
    by = f"clfuse {entry.name}" if entry.name in LEVELS else entry.name
    return f"| {work} | {by} | {ms} | {device_ms} | {ratio} | {entry.failure[:200].replace('|', '/')} |"


def work_name(path: Path) -> str:
    path = path.resolve()
    return (
        path.name
        if path.is_dir()
        else path.parent.name
        if path.stem == "model"
        else path.stem
    )


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [
        line.partition(":")[2].strip()
        for line in lines
        if line.startswith("model name")
    ]
    return names[0] if names else platform.processor() or platform.machine()


def usable_cores() -> int:
    return (
        len(os.sched_getaffinity(0))
        if hasattr(os, "sched_getaffinity")
        else os.cpu_count() or 1
    )


def parse_arguments() -> argparse.Namespace:
    def words(text: str) -> list[str]:
        return [word for word in text.split(",") if word]

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("models", nargs="+", type=Path)
    add(
        "--peers",
        type=words,
        default="onnxruntime,tinygrad,mnn,opencv,clblast,torch",
        help=", ".join(PEERS),
    )
    add(
        "--levels",
        type=words,
        default="auto,none,max",
        help="of fusion; ratios are of the first one's time",
    )
    add("--library", type=Path, default=Path("build/libclfuse.so"))
    add(
        "--option",
        type=lambda text: text.partition("=")[::2],
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="for clfuse, such as device=gpu or tuning_file=FILE",
    )
    add("--rounds", type=int, default=9)
    add("--runs", type=int, default=3, help="timed runs in an engine's turn")
    add("--threads", type=int, default=usable_cores(), help="for the peers on the CPU")
    add(
        "--time-limit",
        type=float,
        default=180,
        metavar="SECONDS",
        help="for a start, or a turn",
    )
    add("--tolerance", type=float, default=5e-4)
    args = parser.parse_args()
    if (
        not args.levels
        or set(args.levels) - set(LEVELS)
        or set(args.peers) - set(PEERS)
    ):
        parser.error(
            f"the levels are {', '.join(LEVELS)}; the peers are {', '.join(PEERS)}"
        )
    if args.rounds < 2 or args.runs < 1:
        parser.error("it takes at least two rounds of one run")
    return args


def compare(args: argparse.Namespace) -> int:
    clf = Clfuse(args.library, dict(args.option))
    about: dict[str, bool] = {}
    status = 0
    print(HEADER)
    for path in args.models:
        entries = race(path, clf.query("name"), args)
        print(
            "\n".join(row(work_name(path), entry, entries[0]) for entry in entries),
            flush=True,
        )
        about |= {entry.about: True for entry in entries if entry.about}
        status |= any(entry.failure for entry in entries if entry.name in LEVELS)
    print(f"""
Times are from inputs on the host to outputs on the host: medians of {args.rounds} alternating rounds of {args.runs} runs.
A ratio is the median of the rounds' own ratios, with their quartiles; under 1, clfuse {args.levels[0]} is faster.

- Host: {processor()}, {usable_cores()} cores, {platform.system()}, {time.strftime("%Y-%m-%d")}
- Device: {clf.query("name")}, {clf.query("platform")} {clf.query("driver")}""")
    about |= {f"Option {key}={value}": True for key, value in args.option}
    print("\n".join(f"- {line}" for line in about))
    return status


if __name__ == "__main__":
    # Neither OpenCL nor CUDA survives a fork.
    multiprocessing.set_start_method("spawn")
    try:
        sys.exit(compare(parse_arguments()))
    except (RuntimeError, OSError) as error:
        print(f"compare.py: {error}", file=sys.stderr)
        sys.exit(2)
