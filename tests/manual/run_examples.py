#!/usr/bin/env python3
"""Runs the code blocks of the README and of docs/, on small stand-ins for the files that they name.

Usage: run_examples.py BUILD-FOLDER    tools/ci/check_manual.sh installs what it needs.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv[1]).resolve()

# Lines that are not run here. They install, build or download, or they need an FPGA vendor's tools.
ELSEWHERE = re.compile(
    r"(tools/|apt |cmake |pip |python3 |venv/|sh model.bundle/)|.*--device accelerator"
)

# Stands in for the command, and makes the long ones short. Noise may pass for a regression.
COMMAND = """clfuse() {
    case " $* " in
    *" --baseline "*) %(real)s "$@" branches --runs 2 || [ $? = 1 ] ;;
    *" --suite "*) %(real)s "$@" branches --runs 2 ;;
    " tune "*) %(real)s tune "${@:2:1}" --budget 1 $(sed -E 's/--budget [0-9]+//' <<<"${*:3}") ;;
    *) %(real)s "$@" ;;
    esac
}
"""

C_PROGRAM = """#include <clfuse.h>
#include <stdio.h>
static float pixels[3 * 224 * 224];
int main(void) {
    clf_context *context; clf_model *model; clf_runner *runner; clf_tensor *input; const clf_tensor *output;
    clf_progress_fn progress = NULL; void *user = NULL;
    %s
    return !(scores[0] == scores[0]);
}
"""

JAVA_PROGRAM = """import java.io.File;
import org.clfuse.*;
class Manual {
    public static void main(String[] arguments) throws Exception {
        boolean userHasLeft = false;
        %s
    }
}
"""


def write_classifier(path, image, scores):
    random = np.random.default_rng(0)
    weights = {"w": (8, 3, 3, 3), "dense": (8, 10)}
    nodes = [
        helper.make_node("Conv", [image, "w"], ["c"], strides=[4, 4]),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("ReduceMean", ["r"], ["m"], axes=[2, 3], keepdims=0),
        helper.make_node("MatMul", ["m", "dense"], [scores]),
    ]
    graph = helper.make_graph(
        nodes,
        path.stem,
        [helper.make_tensor_value_info(image, 1, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info(scores, 1, ["batch", 10])],
        [
            numpy_helper.from_array(random.standard_normal(shape, np.float32), name)
            for name, shape in weights.items()
        ],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    helper.set_model_props(model, {"labels": "\n".join("abcdefghij")})
    onnx.save(model, path)


def furnish(folder):
    for name in ("model", "a", "b"):
        write_classifier(folder / f"{name}.onnx", "x", "y")
    write_classifier(folder / "resnet50.onnx", "image", "scores")
    for name in ("cat.jpg", "photo.jpg", "chelsea.png"):
        Image.radial_gradient("L").convert("RGB").save(folder / name)
    for name in ("input.npy", "image.npy"):
        np.save(folder / name, np.ones((1, 3, 224, 224), np.float32))
    (folder / "build").symlink_to(BUILD)
    (folder / "examples").symlink_to(SOURCE / "examples")
    (folder / "app").mkdir()
    shell(folder, "clfuse import model.onnx -o model.json")
    shell(folder, "clfuse bench --suite --json > phone.json")


def shell(folder, line):
    print("   ", line, flush=True)
    script = COMMAND % {"real": shlex.quote(str(BUILD / "clfuse"))}
    script += line.replace("build/clfuse ", "clfuse ")
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}That ended with status {done.returncode}.")
    return done.stdout


def blocks(page, *languages):
    found = re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )
    return [(kind, text) for kind, text in found if kind in languages]


def run_commands(folder, page):
    for kind, text in blocks(page, "sh", "console"):
        lines = text.splitlines()
        if kind == "console":
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        for line in lines:
            if line and not ELSEWHERE.match(line):
                shell(folder, line)


def run_json(folder, page):
    for _, text in blocks(page, "json"):
        (folder / "block.json").write_text(text)
        if '"tuning"' in text:
            shell(folder, "clfuse run model.onnx -i input.npy --tuning-file block.json")
        else:
            shell(folder, "clfuse verify block.json")


def run_c(folder, pages):
    """A whole program is a file of examples/. The fragments, in turn, make one more."""
    texts = [text for page in pages for _, text in blocks(page, "c")]
    examples = [path.read_text() for path in SOURCE.glob("examples/*.c")]
    assert all(text in examples for text in texts if "main(" in text)
    assert shell(folder, "build/examples/dense") == "14.5 0\n"
    generated = shell(folder, "build/examples/generate examples/decoder.json 4 1 2 3")
    longer = f"build/examples/generate examples/decoder.json 1 1 2 3 {' '.join(generated.split()[:3])}"
    assert shell(folder, longer).split() == generated.split()[3:]
    fragments = "".join(text for text in texts if "main(" not in text)
    (folder / "manual.c").write_text(C_PROGRAM % fragments.replace("60.0", "1.0"))
    include = shlex.quote(str(SOURCE / "runtime/include"))
    shell(folder, f"cc -Werror manual.c -I {include} -L build -lclfuse -o manual")
    assert shell(folder, "LD_LIBRARY_PATH=build ./manual 2>&1") == ""


def run_java(folder, pages):
    """The later fragments go inside the first, which has the runner."""
    first, *others = [text for page in pages for _, text in blocks(page, "java")]
    body = first.rstrip().removesuffix("}") + "".join(others) + "}"
    (folder / "Manual.java").write_text(JAVA_PROGRAM % body)
    shell(folder, "java -cp build/java/clfuse.jar Manual.java")


def check_excerpts(folder):
    """Each paragraph of code in CONTRIBUTING.md is in the tree, and the architecture's kernel is real."""
    paths = [
        path
        for layer in ("fusion", "cl_templates", "runtime")
        for path in (SOURCE / layer).rglob("*")
        if path.suffix in (".c", ".h", ".cl")
    ]
    tree = "".join(path.read_text() for path in paths)
    for _, text in blocks(SOURCE / "CONTRIBUTING.md", "c"):
        for part in text.split("\n\n"):
            assert part in tree, f"CONTRIBUTING.md is out of date:\n{part}"

    page = SOURCE / "docs/architecture.md"
    [(_, session)] = blocks(page, "console")
    command, *shown = session.splitlines()
    shown += [line for _, text in blocks(page, "opencl") for line in text.splitlines()]
    output = shell(folder, command.removeprefix("$ ")).splitlines()
    for line in shown:
        assert line in output, f"{page.name} is out of date: {line}"


def check_links(page):
    for target, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()
    ):
        path = page.parent / target if target else page
        assert path.exists(), f"{page.name} links to {target}"
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            anchors = [
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
            ]
            assert anchor in anchors, f"{page.name} links to {target}#{anchor}"


def main():
    pages = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["POCL_DEVICES"] = "pthread pthread"
        os.environ.setdefault("POCL_CACHE_DIR", str(folder / "pocl"))
        os.environ["XDG_CACHE_HOME"] = name
        furnish(folder)
        for page in pages:
            print(page.name, flush=True)
            check_links(page)
            run_commands(folder, page)
            run_json(folder, page)
        check_links(SOURCE / "CONTRIBUTING.md")
        check_excerpts(folder)
        run_c(folder, pages)
        run_java(folder, pages)


if __name__ == "__main__":
    main()
