"""The programs in examples/python, and the code on the manual's pages."""

import re
import subprocess
import sys
from pathlib import Path

import clfuse
import numpy as np
import onnx
import pytest
from models import EXAMPLES, model
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers

DECODER = EXAMPLES / "decoder.json"


def output_of(example: str, *arguments: str | Path) -> str:
    command = [sys.executable, EXAMPLES / "python" / example, *arguments]
    return subprocess.check_output(command, text=True)


def write_classifier(path: Path) -> None:
    """Its scores are the colours of the first pixel."""
    graph = "g (float[batch, 3, 224, 224] x) => (float[batch, 3] y) { m = Gather <axis = 3> (x, first) y = Gather <axis = 2> (m, first) }"
    proto = onnx.load_from_string(model(graph, first=np.array(0)))
    onnx.helper.set_model_props(proto, {"labels": "red\ngreen\nblue"})
    onnx.save(proto, path)


def test_classify(tmp_path: Path) -> None:
    write_classifier(tmp_path / "model.onnx")
    Image.new("RGB", (300, 200), (100, 250, 0)).save(tmp_path / "photo.png")
    text = output_of("classify.py", tmp_path / "model.onnx", tmp_path / "photo.png")
    assert text.split() == ["2.341", "green", "-0.405", "red", "-1.804", "blue"]


def test_generate(tmp_path: Path) -> None:
    """With the cache, it gives what whole texts do."""
    tokenizer = Tokenizer(models.WordLevel({f"w{i}": i for i in range(50)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    text = output_of(
        "generate.py", DECODER, tmp_path / "tokenizer.json", "4", "w1 w2 w3"
    )
    tokens = [int(word.removeprefix("w")) for word in text.split()]
    assert tokens[:3] == [1, 2, 3]
    session = clfuse.InferenceSession(DECODER, state="present.*=past_key_values.*")
    [logits] = session.run(None, {"input_ids": [tokens], "attention_mask": [[1] * 7]})
    assert logits[0, 2:-1].argmax(-1).tolist() == tokens[3:]


@pytest.mark.parametrize("page", ["python.md", "onnxruntime.md"])
def test_the_manual(page: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    write_classifier(tmp_path / "model.onnx")
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    text = (EXAMPLES.parent / "docs" / page).read_text()
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert blocks
    subprocess.run([sys.executable, "-c", "\n".join(blocks)], check=True)
