#!/usr/bin/env python3
"""Runs ONNX's node cases through `clfuse run`, and counts those passed, refused and wrong.

    onnx_cases.py build/clfuse                       the cases of the installed onnx package
    onnx_cases.py build/clfuse --only scatter --flags='--target gpu'
    onnx_cases.py build/clfuse --passed passed.txt   skips the cases in that file, and adds new passes to it

Each case compiles a program, so a whole run takes a while. It fails if a case is wrong.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

REFUSED = 2  # The command's exit status for unsupported input.

# Cases whose expected values no runtime is held to. Only their shapes and dtypes are compared, and they are counted apart.
DISPUTED = {
    r"test_bernoulli": "the values come from NumPy's generator",
    r"test_resize_downsample_scales_\w+_align_corners$": "ONNX 1.21 aligns to a fractional extent, which later releases correct",
    r"test_qlinearmatmul_\dD_int8": "the values of ONNX 1.21 wrap, where its specification saturates",
    r"test_dft_inverse": "zeros hold the rounding errors of NumPy's FFT, which exceed the tolerance",
}


class Wrong(Exception):
    pass


class Refused(Exception):
    pass


def causes(message: str) -> set[str]:
    """What a refusal lists, without the names of files, nodes and tensors."""
    lines = [
        re.sub(r"^.*?\.(onnx|pb): ", "", line.strip()) for line in message.splitlines()
    ]
    lines = [
        line
        for line in lines
        if line and not re.match(r"\d+ problems|To run the part", line)
    ]
    return {
        re.sub(
            r'^node \S+ |^"[^"]*" cannot be used: | \(and in \d+ more nodes?\)',
            "",
            line,
        )
        for line in lines
    }


def compare(got: NDArray[Any], want: NDArray[Any], absolute: float | None) -> None:
    """With ONNX's relative tolerance. If `absolute` is None, it leaves the values alone."""
    if (
        want.dtype.kind == "V" or want.dtype.isbuiltin != 1
    ):  # NumPy's files have no such dtype, so it may come widened.
        got = (got.view(want.dtype) if got.dtype.kind == "V" else got).astype(
            np.float32
        )
        want = want.astype(np.float32)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        raise Wrong(
            f"gives {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
        )
    if absolute is None:
        return
    is_float = want.dtype.kind == "f"
    right = np.asarray(
        np.isclose(got, want, rtol=1e-3, atol=absolute, equal_nan=True)
        if is_float
        else got == want
    )
    if not right.all():
        raise Wrong(
            f"{(~right).sum()} of {right.size} differ, first {got[~right][0]} for {want[~right][0]}"
        )


def run_data_set(
    args: argparse.Namespace, model: Path, data: Path, absolute: float | None
) -> None:
    graph = onnx.load(model).graph
    with tempfile.TemporaryDirectory() as out:
        inputs = [
            word
            for i, value in enumerate(graph.input)
            for word in ("-i", f"{value.name}={data}/input_{i}.pb")
        ]
        command = [
            args.clfuse,
            "run",
            str(model),
            *inputs,
            "-o",
            out,
            *args.flags.split(),
        ]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=300, check=False
            )
        except subprocess.TimeoutExpired:
            raise Wrong("does not end") from None
        if done.returncode == REFUSED:
            raise Refused(done.stderr)
        if done.returncode:
            raise Wrong(f"exit {done.returncode}: {done.stderr.strip()[-300:]}")
        for i, value in enumerate(graph.output):
            path = Path(out, re.sub(r"[^A-Za-z0-9._-]", "_", value.name) + ".npy")
            if (
                not path.exists()
                or not value.type.HasField("tensor_type")
                and value.type.WhichOneof("value")
            ):
                raise Wrong(f'output "{value.name}" was not written as a tensor')
            compare(
                np.load(path),
                numpy_helper.to_array(onnx.load_tensor(data / f"output_{i}.pb")),
                absolute,
            )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clfuse")
    parser.add_argument(
        "--cases",
        type=Path,
        default=Path(onnx.__file__).parent / "backend/test/data/node",
    )
    parser.add_argument(
        "--only", default="", help="a regular expression for part of a case's name"
    )
    parser.add_argument("--flags", default="", help="more options for the command")
    parser.add_argument(
        "--absolute",
        type=float,
        default=1e-7,
        help="the absolute tolerance; by default ONNX's",
    )
    parser.add_argument(
        "--passed", type=Path, help="a list of cases that passed before"
    )
    args = parser.parse_args()
    earlier = (
        set(args.passed.read_text().split())
        if args.passed and args.passed.exists()
        else set()
    )
    counts = dict.fromkeys(["passed", "disputed", "refused", "wrong"], 0)
    refusals: defaultdict[str, list[str]] = defaultdict(list)
    for case in sorted(
        path for path in args.cases.iterdir() if re.search(args.only, path.name)
    ):
        dispute = next(
            (why for pattern, why in DISPUTED.items() if re.match(pattern, case.name)),
            None,
        )
        try:
            for data in (
                [] if case.name in earlier else sorted(case.glob("test_data_set_*"))
            ):
                run_data_set(
                    args, case / "model.onnx", data, None if dispute else args.absolute
                )
        except Refused as refusal:
            counts["refused"] += 1
            for cause in causes(str(refusal)):
                refusals[cause].append(case.name)
        except Wrong as error:
            counts["wrong"] += 1
            print(f"WRONG {case.name}: {error}", flush=True)
        else:
            counts["disputed" if dispute else "passed"] += 1
            if dispute:
                print(f"disputed {case.name}: {dispute}", flush=True)
            elif args.passed and case.name not in earlier:
                with args.passed.open("a") as file:
                    print(case.name, file=file)
    for cause, names in sorted(refusals.items(), key=lambda item: -len(item[1])):
        print(f"{len(names):5} refused, as {names[0]}: {cause}")
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    return int(counts["wrong"] > 0 or not any(counts.values()))


if __name__ == "__main__":
    sys.exit(main())
