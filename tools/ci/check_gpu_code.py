#!/usr/bin/env python3
"""Compiles models' gpu kernels for NVIDIA and AMD, with no GPU, and shows what each needs.

apt install clang-15 libclc-15    # and ptxas, from the CUDA toolkit
tools/ci/check_gpu_code.py resnet50.onnx --flags='--precision f16'

Exits 1 if a kernel spills registers or uses scratch memory, and 2 if one cannot be compiled.
The compiler is LLVM, not the drivers' own, so their counts will differ a little.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Needs:
    registers: int
    spilled_bytes: int
    scratch_bytes: int  # Private memory that is not in registers, spills included.
    local_bytes: int

    def is_clean(self) -> bool:
        return not self.spilled_bytes and not self.scratch_bytes


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{shlex.join(map(str, command))}\n{done.stderr}")
    return done


def number(pattern: str, text: str) -> int:
    """Fails rather than assume 0, so that a change in a tool's wording cannot pass for no spills."""
    found = re.findall(pattern, text)
    if not found:
        raise RuntimeError(f"the compiler's report has no /{pattern}/")
    return max(map(int, found))


def assemble(
    args: argparse.Namespace, source: Path, out: Path, library: str, *flags: str
) -> str:
    link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", args.libclc / library]
    run(
        args.clang, "-cl-std=CL1.2", "-O3", "-S", "-w", *link, *flags, source, "-o", out
    )
    return out.read_text()


def nvidia_needs(args: argparse.Namespace, source: Path, workers: int) -> Needs:
    ptx = source.with_suffix(".ptx")
    assemble(
        args,
        source,
        ptx,
        "nvptx64--nvidiacl.bc",
        "--target=nvptx64--nvidiacl",
        "-march=sm_70",
    )
    # A work-group must fit in a multiprocessor's 65,536 registers.
    limit = f"--maxrregcount={min(255, 65536 // max(workers, 1))}"
    report = run(
        args.ptxas,
        "-v",
        f"-arch={args.nvidia}",
        limit,
        ptx,
        "-o",
        source.with_suffix(".cubin"),
    ).stderr
    return Needs(
        number(r"Used (\d+) registers", report),
        number(r"(\d+) bytes spill stores", report),
        number(r"(\d+) bytes stack frame", report),
        number(r"(\d+) bytes smem", report) if "smem" in report else 0,
    )


def amd_needs(args: argparse.Namespace, source: Path, workers: int) -> Needs:
    library = f"{args.amd}-amdgcn-mesa-mesa3d.bc"
    flags = ["--target=amdgcn-mesa-mesa3d", f"-mcpu={args.amd}", "-nogpulib"]
    report = assemble(args, source, source.with_suffix(".s"), library, *flags)
    return Needs(
        number(r"; NumVgprs: (\d+)", report),
        sum(map(int, re.findall(r"(\d+)-byte Folded Spill", report))),
        number(r"; ScratchSize: (\d+)", report),
        number(r"; LDSByteSize: (\d+)", report),
    )


VENDORS = {"nvidia": nvidia_needs, "amd": amd_needs}


def check_model(args: argparse.Namespace, model: str, folder: Path) -> int:
    """Prints a row for each distinct kernel, and returns how many are not clean."""
    explain = [args.clfuse, "explain", model, "--target", "gpu", "--source", "--json"]
    plan = json.loads(run(*explain, *shlex.split(args.flags)).stdout)
    vendors = [args.vendor] if args.vendor else list(VENDORS)
    print(
        f"{model}\n{'':44}"
        + "".join(f"{getattr(args, vendor):>32}" for vendor in vendors)
    )
    print(f"{'kernel':44}" + "    regs   spill scratch   local" * len(vendors))
    seen, faulty = set(), 0
    for kernel in plan["kernels"]:
        if not kernel.get("source") or kernel["name"] in seen:
            continue
        seen.add(kernel["name"])
        source = folder / f"{kernel['name']}.cl"
        source.write_text(plan["prelude"] + kernel["source"])
        needs = [
            VENDORS[vendor](args, source, kernel["local_size"]) for vendor in vendors
        ]
        clean = all(need.is_clean() for need in needs)
        faulty += not clean
        cells = "".join(f"{value:8}" for need in needs for value in vars(need).values())
        print(
            f"{kernel['index']:4} {kernel['name']:39}{cells}{'' if clean else '  <--'}",
            flush=True,
        )
    print(
        f"{faulty} of {len(seen)} distinct kernels spill or use scratch; sizes are in bytes\n"
    )
    return faulty


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+")
    parser.add_argument("--clfuse", default="build/clfuse", help="the command")
    parser.add_argument("--flags", default="", help="more options for `clfuse explain`")
    parser.add_argument("--vendor", choices=VENDORS, help="this one alone")
    parser.add_argument("--nvidia", default="sm_80", help="the architecture for ptxas")
    parser.add_argument("--amd", default="gfx906", help="a processor that libclc has")
    parser.add_argument(
        "--keep", type=Path, help="a folder for the sources and assembly"
    )
    parser.add_argument("--clang", default="clang-15")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--libclc", type=Path, default=Path("/usr/lib/clc"))
    args = parser.parse_args()

    try:
        with tempfile.TemporaryDirectory() as temporary:
            folder = args.keep or Path(temporary)
            folder.mkdir(parents=True, exist_ok=True)
            return (
                1
                if sum(check_model(args, model, folder) for model in args.models)
                else 0
            )
    except (RuntimeError, OSError) as error:
        print(error, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
