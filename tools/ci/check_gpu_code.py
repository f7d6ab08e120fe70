#!/usr/bin/env python3
"""Compiles models' kernels for GPUs, with no GPU, and shows what each needs.

tools/ci/check_gpu_code.sh                  # installs the compilers, and checks gpu_code.json
tools/ci/check_gpu_code.sh resnet50.onnx --only nvidia nvidia_mma --flags='--dim batch=8'

There is a check for the gpu schedule, for the mobile schedule, and for each matrix unit.
A matrix unit's check compiles its self-test and the f16 kernels that use it.

Exits 1 if a kernel spills registers, uses scratch memory or lacks the matrix instruction,
and 2 if one cannot be compiled. Only Intel's compiler is the driver's own, and no phone's
compiler is used, so the counts on a device will differ.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REGISTERS = 128  # Two work-groups of 256 then share an NVIDIA multiprocessor.
SELF_TEST = Path(__file__).parents[2] / "cl_templates/kernels/matrix_self_test.cl"


@dataclass
class Compiled:
    listing: str
    registers: int
    spilled_bytes: int
    scratch_bytes: int  # Private memory that is not in registers.


def run(*command: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, env=os.environ | variables
    )
    if done.returncode:
        raise RuntimeError(
            f"{shlex.join(map(str, command))}\n{done.stdout}{done.stderr}"
        )
    return done


def number(pattern: str, text: str) -> int:
    """Fails rather than assume 0, so that a change in a tool's wording cannot pass for no spills."""
    found = re.findall(pattern, text)
    if not found:
        raise RuntimeError(f"the compiler's report has no /{pattern}/")
    return max(map(int, found))


def assemble(args: argparse.Namespace, source: Path, library: str, *flags: str) -> Path:
    out = source.with_suffix(".s")
    link = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", args.libclc / library]
    run(
        args.clang, "-cl-std=CL1.2", "-O3", "-S", "-w", *link, *flags, source, "-o", out
    )
    return out


def for_nvidia(args: argparse.Namespace, source: Path, processor: str) -> Compiled:
    flags = ["--target=nvptx64--nvidiacl", f"-march={processor}"]
    ptx = assemble(args, source, "nvptx64--nvidiacl.bc", *flags)
    limit = f"--maxrregcount={REGISTERS}"
    cubin = source.with_suffix(".cubin")
    report = run(args.ptxas, "-v", f"-arch={processor}", limit, ptx, "-o", cubin).stderr
    return Compiled(
        ptx.read_text(),
        number(r"Used (\d+) registers", report),
        number(r"(\d+) bytes spill stores", report),
        number(r"(\d+) bytes stack frame", report),
    )


def for_amd(args: argparse.Namespace, source: Path, processor: str) -> Compiled:
    library = f"{processor}-amdgcn-mesa-mesa3d.bc"
    flags = ["--target=amdgcn-mesa-mesa3d", f"-mcpu={processor}", "-nogpulib"]
    listing = assemble(args, source, library, *flags).read_text()
    return Compiled(
        listing,
        number(r"; (?:Total)?NumVgprs: (\d+)", listing),
        sum(map(int, re.findall(r"(\d+)-byte Folded Spill", listing))),
        number(r"; ScratchSize: (\d+)", listing),
    )


def for_intel(args: argparse.Namespace, source: Path, processor: str) -> Compiled:
    """After a spill the compiler tries again with less unrolling, so all its listings count."""
    dumps = Path(tempfile.mkdtemp(prefix=source.stem, dir=source.parent))
    flags = ["-device", processor, "-options", "-cl-std=CL1.2", "-out_dir", str(dumps)]
    run(
        args.ocloc,
        "compile",
        "-file",
        source,
        *flags,
        IGC_ShaderDumpEnable="1",
        IGC_DumpToCustomDir=str(dumps),
    )
    listing = "".join(path.read_text() for path in dumps.glob("*.asm"))
    number(r"//\.instCount (\d+)", listing)
    return Compiled(
        listing,
        1 + number(r"(?m)^[^/\n]*\br(\d+)\b", listing),
        sum(map(int, re.findall(r"//\.spill size (\d+)", listing))),
        sum(map(int, re.findall(r"//\.private memory size (\d+)", listing))),
    )


@dataclass
class Check:
    compile: Callable[[argparse.Namespace, Path, str], Compiled]
    processor: str
    facts: dict[str, Any] = field(default_factory=dict)  # For the target file.
    instruction: str = ""  # A pattern for the matrix instruction.


def matrix_check(
    unit: str,
    compile: Callable[[argparse.Namespace, Path, str], Compiled],
    processor: str,
    instruction: str,
) -> tuple[str, Check]:
    return unit, Check(
        compile,
        processor,
        {"matrix_unit": unit, "has_fp16": compile is not for_nvidia},
        instruction,
    )


CHECKS = dict(
    [
        ("nvidia", Check(for_nvidia, "sm_80")),
        ("amd", Check(for_amd, "gfx906")),
        # libclc has no images.
        ("mobile", Check(for_amd, "gfx1030", {"family": "mobile", "image_texels": 0})),
        matrix_check(
            "nvidia_mma", for_nvidia, "sm_80", r"mma\.sync\.aligned\.m16n8k16"
        ),
        matrix_check("intel_dpas8", for_intel, "acm-g10", r"dpas\.8x8"),
        matrix_check("intel_dpas16", for_intel, "pvc", r"dpas\.8x8"),
        matrix_check("amd_wmma_gfx11", for_amd, "gfx1100", "v_wmma_f32_16x16x16_f16"),
        matrix_check("amd_wmma_gfx12", for_amd, "gfx1200", "v_wmma_f32_16x16x16_f16"),
        matrix_check("amd_mfma", for_amd, "gfx90a", "v_mfma_f32_16x16x16f16"),
    ]
)


def write_kernels(
    args: argparse.Namespace, model: str, check: Check, folder: Path
) -> list[Path]:
    """Plans the model, and writes a file for each distinct kernel that the check concerns."""
    target = folder / "target.json"
    target.write_text(
        json.dumps({"clfuse": 1, "devices": [{"family": "gpu"} | check.facts]})
    )
    flags = shlex.split(args.flags) + (
        ["--precision", "f16"] if check.instruction else []
    )
    plan = json.loads(
        run(
            args.clfuse,
            "explain",
            model,
            "--target",
            target,
            "--source",
            "--json",
            *flags,
        ).stdout
    )
    sources = {
        folder / f"{kernel['name']}.cl": plan["prelude"] + kernel["source"]
        for kernel in plan["kernels"]
        if kernel.get("source")
        and (not check.instruction or "MATRIX_KERNEL" in kernel["source"])
    }
    if check.instruction and sources:
        sources[folder / "self_test.cl"] = (
            f"{plan['prelude']}#define ENTRY self_test\n{SELF_TEST.read_text()}"
        )
    for path, text in sources.items():
        path.write_text(text)
    return list(sources)


def check_model(args: argparse.Namespace, model: str, name: str, folder: Path) -> int:
    """Prints a row for each distinct kernel, and returns the number of faults."""
    check = CHECKS[name]
    folder.mkdir(parents=True, exist_ok=True)
    sources = write_kernels(args, model, check, folder)
    print(
        f"{name + ' on ' + check.processor:32} registers  spill bytes  scratch bytes  matrix instructions"
    )
    if check.instruction and not sources:
        print("  no kernel uses the matrix unit  <--")
        return 1
    faults = 0
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(
            lambda source: check.compile(args, source, check.processor), sources
        )
        for source, result in zip(sources, results):
            count = (
                len(re.findall(check.instruction, result.listing))
                if check.instruction
                else None
            )
            is_faulty = bool(result.spilled_bytes or result.scratch_bytes or count == 0)
            faults += is_faulty
            row = f"  {source.stem:30}{result.registers:10}{result.spilled_bytes:13}{result.scratch_bytes:15}"
            print(
                row + ("" if count is None else f"{count:21}") + "  <--" * is_faulty,
                flush=True,
            )
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "models", nargs="*", default=[str(Path(__file__).with_name("gpu_code.json"))]
    )
    parser.add_argument("--clfuse", default="build/clfuse", help="the command")
    parser.add_argument("--flags", default="", help="more options for `clfuse explain`")
    parser.add_argument("--only", nargs="+", choices=CHECKS, default=list(CHECKS))
    parser.add_argument(
        "--keep", type=Path, help="a folder for the sources and assembly"
    )
    parser.add_argument("--clang", default="clang-19")
    parser.add_argument("--ptxas", default="ptxas")
    parser.add_argument("--ocloc", default="ocloc")
    parser.add_argument("--libclc", type=Path, default=Path("/usr/lib/clc"))
    args = parser.parse_args()

    faults = 0
    try:
        with tempfile.TemporaryDirectory() as temporary:
            for model in args.models:
                print(model)
                for name in args.only:
                    faults += check_model(
                        args, model, name, (args.keep or Path(temporary)) / name
                    )
    except (RuntimeError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    print(f"{faults} faults")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
