"""clfuse.InferenceSession, as it is installed."""

import gc
import importlib.metadata
import json
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import sysconfig
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import clfuse
import ml_dtypes
import numpy as np
import pytest
from clfuse import Error, InferenceSession, NodeArg, _tensors
from models import EXAMPLES, model, random
from numpy.testing import assert_allclose, assert_array_equal
from numpy.typing import NDArray

DENSE = EXAMPLES / "dense.json"
DECODER = EXAMPLES / "decoder.json"
CACHE = "present.*=past_key_values.*"


def dense_answer(x: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(x @ np.array([[1, -1], [2, 0], [3, 1]]) + [0.5, -3]).clip(0)


@pytest.fixture(scope="module")
def dense() -> InferenceSession:
    return InferenceSession(DENSE)


def test_the_versions_and_the_command_agree() -> None:
    assert clfuse.__version__ == importlib.metadata.version("clfuse")
    command = Path(sysconfig.get_path("scripts"), "clfuse")
    assert clfuse.__version__ in subprocess.check_output(
        [command, "--version"], text=True
    )


def test_the_dtypes_are_those_of_the_header() -> None:
    header = (EXAMPLES.parent / "runtime/include/clfuse.h").read_text()
    codes = re.findall(r"CLF_(?:BOOL|BF16|[FIU]\d\w*) = (\d+)", header)
    assert [int(code) for code in codes] == list(range(len(_tensors.DTYPES)))


def test_results_outlive_later_runs_and_the_session() -> None:
    session, requests = InferenceSession(DENSE), [random(n, 3) for n in (5, 1, 40, 0)]
    results = [session.run(None, {"x": x})[0] for x in requests]
    del session
    gc.collect()
    for x, y in zip(requests, results, strict=True):
        assert y.dtype == np.float32 and y.flags.writeable
        assert_allclose(y, dense_answer(x), atol=1e-5)


@pytest.mark.parametrize(
    "x",
    [
        random(3, 7).T,
        random(8, 6)[::-2, ::2],
        np.broadcast_to(random(3), (4, 3)),
        random(4, 3).astype(">f4"),
        np.frombuffer(b"." + random(4, 3).tobytes(), np.float32, offset=1).reshape(
            4, 3
        ),
        [[1, 2, 3]],
    ],
)
def test_any_layout_goes_in(dense: InferenceSession, x: Any) -> None:
    assert_allclose(dense.run(["y"], {"x": x})[0], dense_answer(np.array(x)), atol=1e-5)


def test_an_input_is_neither_copied_nor_kept(dense: InferenceSession) -> None:
    x = random(3, 100_000).T
    tracemalloc.start()
    [y] = dense.run(None, {"x": x})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < y.nbytes + x.nbytes / 2
    reference = weakref.ref(x)
    del x
    assert reference() is None


def test_threads_share_a_session(dense: InferenceSession) -> None:
    requests = [random(1 + n, 3) for n in range(64)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: dense.run(None, {"x": x})[0], requests)
    for x, y in zip(requests, results, strict=True):
        assert_allclose(y, dense_answer(x), atol=1e-5)


def test_each_dtype_goes_in_and_out() -> None:
    types = {
        theirs: np.dtype(getattr(ml_dtypes, ours, ours))
        for theirs, ours in _tensors.DTYPES
        if ours
    }
    inputs = ", ".join(f"{name}[2] x_{name}" for name in types)
    nodes = " ".join(f"y_{name} = Identity(x_{name})" for name in types)
    graph = f"g ({inputs}) => ({inputs.replace('x_', 'y_')}) {{ {nodes} }}"
    session = InferenceSession(model(graph, opset=24))
    assert [x.type for x in session.get_inputs()] == [f"tensor({t})" for t in types]
    feed = {f"x_{name}": np.array([1, 4]).astype(t) for name, t in types.items()}
    for got, want in zip(session.run(None, feed), feed.values(), strict=True):
        assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())


def test_a_model_is_described() -> None:
    session = InferenceSession(
        model("g (int64[batch, ?, 3] x, float s) => (int64[] y) { y = Neg(x) }")
    )
    assert session.get_inputs() == [
        NodeArg("x", "tensor(int64)", ["batch", None, 3]),
        NodeArg("s", "tensor(float)", []),
    ]
    assert session.get_outputs() == [NodeArg("y", "tensor(int64)", None)]
    assert session.get_metadata("labels") is None
    assert session.device


def test_a_default_returns_when_its_input_is_left_out() -> None:
    graph = "g (float[2] x, float[2] scale) => (float[2] y) { y = Mul(x, scale) }"
    session = InferenceSession(model(graph, scale=np.array([2, 3], np.float32)))
    assert [x.name for x in session.get_inputs()] == ["x"]
    assert_array_equal(
        session.run(None, {"x": [1, 2], "scale": np.array([5, 7], "f")}), [[5, 14]]
    )
    assert_array_equal(session.run(None, {"x": [1, 2]}), [[2, 6]])


@pytest.mark.parametrize(
    ("outputs", "feed", "message"),
    [
        (None, {}, 'input "x" is missing'),
        (None, {"x": random(2, 3), "z": random(1)}, 'there is no input "z"'),
        (None, {"x": np.ones((2, 3))}, "must be f32, but is f64"),
        (None, {"x": np.array([["a"] * 3])}, "unsupported dtype <U1"),
        (None, {"x": random(2, 4)}, "must have shape"),
        (None, {"x\0": random(2, 3)}, "NUL"),
        (["z"], {"x": random(2, 3)}, 'there is no output "z"'),
    ],
)
def test_a_bad_request_is_named_and_harms_nothing(
    dense: InferenceSession, outputs: Any, feed: Any, message: str
) -> None:
    dense.run(None, {"x": random(2, 3)})
    with pytest.raises(Error, match=message) as caught:
        dense.run(outputs, feed)
    assert caught.value.status == "bad_input"
    assert_array_equal(dense.run(None, {"x": [[1, 2, 3]]}), [[[14.5, 0]]])


def test_a_bad_model_or_option_is_named() -> None:
    with pytest.raises(Error, match="missing.onnx"):
        InferenceSession("missing.onnx")
    with pytest.raises(Error, match='did you mean "fusion"'):
        InferenceSession(DENSE, fusoin="max")
    with pytest.raises(TypeError, match="the option dim takes"):
        InferenceSession(DENSE, dim={"batch": 1})  # type: ignore[arg-type]
    with pytest.raises(Error, match="Unheard") as caught:
        InferenceSession(model("g (float x) => (float y) { y = Unheard(x) }"))
    assert pickle.loads(pickle.dumps(caught.value)).status == "unsupported"


def test_options_reach_the_library() -> None:
    session = InferenceSession(
        DENSE,
        fusion="none",
        exact=True,
        dim=["batch=4"],
        outputs=["sum", "y"],
        device=0,
    )
    plan = session.explain(source=True)
    assert (plan["fusion"], plan["exact"], plan["launches"]) == ("none", True, 3)
    assert plan["inputs"][0]["shape"] == [4, 3] and plan["kernels"][0]["source"]
    assert [y.name for y in session.get_outputs()] == ["sum", "y"]


def test_the_reports(dense: InferenceSession) -> None:
    feed = {"x": random(9, 3)}
    assert dense.explain(feed)["outputs"][0]["shape"] == [9, 2]
    assert dense.verify(feed)["ok"] is True
    times = dense.bench(feed, runs=3)
    assert sorted(times["samples_ms"])[:2] == [times["min_ms"], times["median_ms"]]


def test_the_cache_is_read_by_default(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, caplog: pytest.LogCaptureFixture
) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    command = Path(sysconfig.get_path("scripts"), "clfuse")
    report = subprocess.check_output(
        [command, "tune", DENSE, "--budget", "0.01", "--json"]
    )
    tuning = Path(json.loads(report)["file"])
    tuning.parent.mkdir(parents=True, exist_ok=True)
    tuning.write_text("{")
    InferenceSession(DENSE, cache_dir=None)
    assert not caplog.messages
    InferenceSession(DENSE)
    assert tuning.name in caplog.text


def test_state_is_kept_set_and_reset() -> None:
    graph = "g (float[2] x, float[2] h) => (float[2] y, float[2] next) { next = Add(x, h) y = Neg(next) }"
    session = InferenceSession(model(graph), state="next=h")
    assert [v.name for v in session.get_inputs() + session.get_outputs()] == ["x", "y"]
    assert_array_equal(session.run(None, {"x": [1, 2], "h": [10, 20]}), [[-11, -22]])
    assert_array_equal(session.run(["next"], {"x": [1, 2]}), [[12, 24]])
    assert_array_equal(session.run(None, {"x": [1, 2]}), [[-13, -26]])
    session.reset_state()
    assert_array_equal(session.run(None, {"x": [1, 2]}), [[-1, -2]])


def test_a_reset_cache_starts_a_new_text() -> None:
    session = InferenceSession(DECODER, state=CACHE)
    feed = {"input_ids": [[1, 2, 3]], "attention_mask": [[1, 1, 1]]}
    first = session.run(None, feed)
    session.reset_state()
    assert_array_equal(session.run(None, feed), first)


def test_without_a_driver_the_error_says_how_to_get_one(tmp_path: Path) -> None:
    script = f"import clfuse; clfuse.InferenceSession({str(DENSE)!r})"
    environment = os.environ | {"OCL_ICD_VENDORS": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert "clfuse.Error" in done.stderr and "pocl-opencl-icd" in done.stderr


INTERRUPTED = """
import clfuse, sys
session = clfuse.InferenceSession(sys.argv[1], cache_dir=None)
try:
    session.run(None, {"x": [[1, 2, 3]]})
except KeyboardInterrupt:
    print("interrupted")
print(session.run(None, {"x": [[1, 2, 3]]})[0].tolist())
"""


def test_a_terminal_shows_a_compile_and_ctrl_c_stops_it(tmp_path: Path) -> None:
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-c", INTERRUPTED, DENSE],
        env=os.environ | {"POCL_CACHE_DIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        os.close(terminal)
        assert b"clfuse: compiling 0/1" in os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=120)[0] == "interrupted\n[[14.5, 0.0]]\n"
    os.close(screen)
