#!/usr/bin/env python3
"""Checks that folders and modules depend on each other one way, with no cycle.

Usage: tools/ci/check_layers.py BUILD-FOLDER

A module is a source file together with the header of the same name. It depends on the modules whose
files it includes, and on those that define the symbols that its object file uses.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A folder may use only itself and those before it. A folder that is not listed is part of its parent.
# "fusion" after its subfolders therefore stands for the files directly in it.
ORDER = """
    base
    graph_json
    fusion/target fusion/index fusion/ir fusion/eval fusion/lower fusion/cut fusion/options fusion/rewrite
    fusion/analysis fusion/fuse fusion/schedule fusion/memory fusion
    cl_templates/kernels cl_templates/emit
    runtime/include runtime/device runtime/program runtime/exec runtime/bundle runtime/runner
    runtime/multi runtime/flow runtime/verify runtime/report runtime/tune runtime/api
    tools/cli
"""
LAYERS = ORDER.split()

# Modules that start with one of these prefixes still form cycles among themselves. Do not add to them.
KNOWN_CYCLES = ["fusion/lower/"]

# For each pair of modules (user, used), one piece of evidence.
Dependencies = dict[tuple[str, str], str]


def module_of(path: str) -> str:
    return os.path.splitext(path)[0]


def source_files(root: Path, layers: list[str]) -> list[str]:
    """The C files in the top-level folders of the layers, relative to the root."""
    tops = {layer.split("/")[0] for layer in layers}
    found = (path for top in tops for path in (root / top).rglob("*.[ch]"))
    return sorted(path.relative_to(root).as_posix() for path in found)


def include_dependencies(root: Path, files: list[str]) -> Dependencies:
    found: Dependencies = {}
    for file in files:
        text = (root / file).read_text(encoding="utf-8")
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            beside = os.path.normpath(Path(file).parent / name)
            included = beside if beside in files else name
            if included in files:
                found[module_of(file), module_of(included)] = f"{file} includes {name}"
    return found


def object_files(root: Path, build: Path, files: list[str]) -> dict[str, Path]:
    """The object file of each source that the build compiles."""
    by_path = {(root / file).resolve(): file for file in files}
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if file := by_path.get(Path(entry["file"]).resolve()):
            words = shlex.split(entry["command"])
            objects[file] = Path(entry["directory"], words[words.index("-o") + 1])
    return objects


def symbols(objects: dict[str, Path], which: str) -> Iterable[tuple[str, str]]:
    """Pairs of a source file and a global symbol of its object, as nm's option selects."""
    sources = {str(path): file for file, path in objects.items()}
    listing = subprocess.check_output(["nm", "-APg", which, *sources], text=True)
    for line in listing.splitlines():
        path, _, symbol = line.rpartition(": ")
        yield sources[path], symbol.split()[0]


def symbol_dependencies(objects: dict[str, Path]) -> Dependencies:
    definers = {name: file for file, name in symbols(objects, "--defined-only")}
    return {
        (module_of(file), module_of(definer)): f"{file} uses {name} of {definer}"
        for file, name in symbols(objects, "--undefined-only")
        if (definer := definers.get(name))
    }


def layer_of(path: str, layers: list[str]) -> str | None:
    holders = (layer for layer in layers if path.startswith(layer + "/"))
    return max(holders, key=len, default=None)


def order_faults(dependencies: Dependencies, layers: list[str]) -> Iterable[str]:
    for (user, used), evidence in sorted(dependencies.items()):
        upper, lower = layer_of(user, layers), layer_of(used, layers)
        if upper and lower and layers.index(upper) < layers.index(lower):
            yield f"{upper}/ may not use {lower}/: {evidence}"


def cycle_faults(dependencies: Dependencies) -> Iterable[str]:
    """Reports one cycle at a time, and drops one of its edges to find the next."""
    edges = sorted(dependencies)
    while True:
        sorter: TopologicalSorter[str] = TopologicalSorter()
        for user, used in edges:
            sorter.add(used, user)
        try:
            sorter.prepare()
            return
        except CycleError as error:
            cycle = list(zip(error.args[1], error.args[1][1:]))
        yield "a cycle: " + "; ".join(dependencies[edge] for edge in cycle)
        edges.remove(cycle[0])


def within(dependencies: Dependencies, prefix: str) -> Dependencies:
    return {
        (user, used): evidence
        for (user, used), evidence in dependencies.items()
        if user.startswith(prefix) and used.startswith(prefix)
    }


def faults(root: Path, build: Path, layers: list[str], known: list[str]) -> list[str]:
    files = source_files(root, layers)
    objects = object_files(root, build, files)
    if not objects or not all(path.exists() for path in objects.values()):
        return [f"{build} lacks object files of {root}: build it first"]
    every = symbol_dependencies(objects) | include_dependencies(root, files)
    edges = {edge: evidence for edge, evidence in every.items() if edge[0] != edge[1]}
    found = [
        f"{file} is in no folder of ORDER"
        for file in files
        if not layer_of(file, layers)
    ]
    found += order_faults(edges, layers)
    for prefix in known:
        excused = within(edges, prefix)
        if not any(cycle_faults(excused)):
            found.append(f"{prefix} has no cycle now: remove it from KNOWN_CYCLES")
        edges = {
            edge: evidence for edge, evidence in edges.items() if edge not in excused
        }
    return found + list(cycle_faults(edges))


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    root = Path(__file__).resolve().parents[2]
    if found := faults(root, Path(sys.argv[1]), LAYERS, KNOWN_CYCLES):
        sys.exit("\n".join(found))
    print("Folders and modules depend one way.")


if __name__ == "__main__":
    main()
