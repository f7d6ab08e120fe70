"""tools/ci/check_layers.py on small projects with planted faults. CC names the C compiler."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools" / "ci"))
import check_layers

LAYERS = ["lib/low", "lib/high"]


def function(name: str, callee: str | None = None) -> str:
    """A C function that calls another without including any header."""
    if not callee:
        return f"int {name}(void) {{ return 0; }}\n"
    return f"int {callee}(void);\nint {name}(void) {{ return {callee}(); }}\n"


def faults(files: dict[str, str], known: tuple[str, ...] = ()) -> str:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        entries = []
        for source in root.rglob("*.c"):
            command = [
                os.environ.get("CC", "cc"),
                "-I.",
                "-o",
                f"{source}.o",
                "-c",
                str(source),
            ]
            subprocess.run(command, cwd=root, check=True)
            entries.append(
                {
                    "directory": folder,
                    "file": str(source),
                    "command": shlex.join(command),
                }
            )
        (root / "compile_commands.json").write_text(json.dumps(entries))
        return "\n".join(check_layers.faults(root, root, LAYERS, list(known)))


class LayersTest(unittest.TestCase):
    def test_one_way_dependencies_pass(self) -> None:
        files = {
            "lib/low/a.h": "",
            "lib/low/a.c": '#include "lib/low/a.h"\n' + function("a"),
            "lib/high/b.c": '#include "lib/low/a.h"\n' + function("b", "a"),
        }
        self.assertEqual(faults(files), "")

    def test_a_cycle_of_a_call_and_an_include_is_found(self) -> None:
        found = faults(
            {
                "lib/low/a.h": "",
                "lib/low/a.c": function("a", "b"),
                "lib/low/b.c": '#include "a.h"\n' + function("b"),
            }
        )
        self.assertIn("a cycle", found)
        self.assertIn("lib/low/a.c uses b of lib/low/b.c", found)
        self.assertIn("lib/low/b.c includes a.h", found)

    def test_a_use_of_a_later_folder_is_found(self) -> None:
        later = {"lib/high/b.h": "", "lib/high/b.c": function("b")}
        for text in (function("a", "b"), '#include "lib/high/b.h"\n' + function("a")):
            self.assertIn(
                "lib/low/ may not use lib/high/", faults(later | {"lib/low/a.c": text})
            )

    def test_a_folder_that_is_not_listed_is_found(self) -> None:
        self.assertIn("in no folder", faults({"lib/new/a.c": function("a")}))

    def test_a_known_cycle_passes_only_while_it_exists(self) -> None:
        files = {"lib/low/a.c": function("a", "b"), "lib/low/b.c": function("b", "a")}
        self.assertIn("a cycle", faults(files))
        self.assertEqual(faults(files, ("lib/low/",)), "")
        files["lib/low/b.c"] = function("b")
        self.assertIn("remove it from KNOWN_CYCLES", faults(files, ("lib/low/",)))


if __name__ == "__main__":
    unittest.main()
