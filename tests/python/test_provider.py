"""The provider, under ONNX Runtime and against its CPU provider."""

import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import clfuse.ort
import numpy as np
import onnxruntime as ort  # type: ignore[import-untyped]
import pytest
from models import model, random
from numpy.testing import assert_allclose

NAME = clfuse.ort.get_ep_name()
DENSE = model(
    "g (float[batch, 3] x) => (float[batch, 2] y) { p = MatMul(x, w) s = Add(p, b) y = Relu(s) }",
    w=random(3, 2),
    b=random(2),
)


@pytest.fixture(scope="module", autouse=True)
def registered() -> Iterator[None]:
    ort.register_execution_provider_library(NAME, clfuse.ort.get_library_path())
    yield
    ort.unregister_execution_provider_library(NAME)


def devices() -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name == NAME]


def open_model(source: bytes, profile: Path | None = None, **options: str) -> Any:
    """Without a profile, clfuse must take every node."""
    settings = ort.SessionOptions()
    settings.add_provider_for_devices(devices(), options)
    settings.enable_profiling = bool(profile)
    settings.profile_file_prefix = str(profile)
    settings.add_session_config_entry(
        "session.disable_cpu_ep_fallback", "0" if profile else "1"
    )
    return ort.InferenceSession(source, settings, enable_fallback=False)


def check(source: bytes, session: Any, *feeds: dict[str, Any]) -> None:
    peer = ort.InferenceSession(source, providers=["CPUExecutionProvider"])
    results = [session.run(None, feed) for feed in feeds]
    for feed, result in zip(feeds, results, strict=True):
        for got, want in zip(result, peer.run(None, feed), strict=True):
            assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)


def division(
    source: bytes, folder: Path, feed: dict[str, Any]
) -> tuple[int, list[str]]:
    """Checks the answer. Gives the number of clfuse's groups, and the operators that are left."""
    session = open_model(source, folder / "profile")
    check(source, session, feed)
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = {
        (e["args"]["provider"], e["args"]["op_name"], e["name"])
        for e in events
        if e["cat"] == "Node"
    }
    left = sorted(op for provider, op, _ in nodes if provider != NAME)
    return len(nodes) - len(left), left


def test_the_library_shows_two_symbols_and_needs_no_onnx_runtime() -> None:
    path = clfuse.ort.get_library_path()
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", path], text=True)
    assert symbols.split() == ["CreateEpFactories", "ReleaseEpFactory"]
    assert "libonnxruntime" not in subprocess.check_output(
        ["readelf", "-d", path], text=True
    )


def test_axes_are_free() -> None:
    check(DENSE, open_model(DENSE), *[{"x": random(n, 3)} for n in (5, 1, 40, 0)])


def test_threads_share_a_session() -> None:
    session = open_model(DENSE)
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(lambda n: check(DENSE, session, {"x": random(n, 3)}), range(1, 33))
        )


def test_an_initializer_may_be_overridden() -> None:
    graph = "g (float[2] x, float[2] scale) => (float[2] y) { y = Mul(x, scale) }"
    source, x = model(graph, scale=random(2)), np.array([1, 2], np.float32)
    check(source, open_model(source), {"x": x}, {"x": x, "scale": x}, {"x": x})


def test_attributes_of_each_kind_and_skipped_operands() -> None:
    source = model(
        """g (float[n, 1, 2] x, float s) => (float[n, 1, 1, 2] y, float[n, 1, 2] z) {
            y = RNN <hidden_size = 2, activations = ["LeakyRelu"], activation_alpha = [0.5],
                     direction = "reverse", clip = 0.75> (x, w, w)
            shape = Shape(x)
            filled = ConstantOfShape <value = float[1] {2.5}> (shape)
            most = ReduceMax <keepdims = 1> (x, axes)
            turned = Transpose <perm = [0, 2, 1]> (most)
            sum = Add(filled, turned)
            z = Clip(sum, , s)
        }""",
        w=random(1, 2, 2),
        axes=np.array([2]),
    )
    check(source, open_model(source), {"x": random(4, 1, 2), "s": np.array(3, "f")})


def test_groups_are_as_few_as_can_be(tmp_path: Path) -> None:
    """One path from a to y passes through text, and one does not."""
    source = model(
        """g (float[n, 3] x) => (float[n, 3] y, float[n, 3] side) {
            a = Floor(x)
            text = Cast <to = 8> (a)
            back = Cast <to = 1> (text)
            side = Abs(a)
            y = Sub(side, back)
        }"""
    )
    assert division(source, tmp_path, {"x": random(4, 3)}) == (2, ["Cast", "Cast"])


def test_what_only_a_plan_refuses_is_left(tmp_path: Path) -> None:
    """clfuse convolves over at most three axes."""
    source = model(
        "g (float[n, 1, 2, 2, 2, 2] x) => (float[] y) { a = Abs(x) c = Conv(a, w) y = Neg(c) }",
        w=random(1, 1, 2, 2, 2, 2),
    )
    assert division(source, tmp_path, {"x": random(2, 1, 2, 2, 2, 2)}) == (2, ["Conv"])


def test_axes_of_different_names_may_have_to_be_equal() -> None:
    source = model(
        "g (float[a, 2, 2, b] x, float[c] z) => (float[] y) { y = Add(x, z) }"
    )
    check(source, open_model(source), {"x": random(3, 2, 2, 5), "z": random(5)})


def test_a_shape_that_an_input_decides_is_left(tmp_path: Path) -> None:
    source = model(
        "g (float[n, 4] x, int64[2] shape) => (float[] y) { r = Reshape(x, shape) y = Neg(r) }"
    )
    feed = {"x": random(3, 4), "shape": np.array([2, 6])}
    assert division(source, tmp_path, feed) == (1, ["Reshape"])


LOOP = """g (int64 n, float[2] x, float[2] outer) => (float[2] y) {
    y = Loop(n, , x) <body = step (int64 i, bool go, float[2] a) => (bool more, float[2] b) <float[2] own = {2, 3}> {
        more = Identity(go)
        %s
        scaled = Mul(c, own)
        moved = Add(scaled, weight)
        b = Sub(moved, outer)
    }>
}"""
LOOP_FEED = {
    "n": np.array(3),
    "x": np.array([1, 2], "f"),
    "outer": np.array([5, 7], "f"),
}


def test_a_loop_is_taken_whole(tmp_path: Path) -> None:
    source = model(LOOP % "c = Abs(a)", weight=np.array([1, 4], "f"))
    assert division(source, tmp_path, LOOP_FEED) == (1, [])


def test_a_loop_that_is_left_has_its_body_divided(tmp_path: Path) -> None:
    text = "text = Cast <to = 8> (a) c = Cast <to = 1> (text)"
    source = model(LOOP % text, weight=np.array([1, 4], "f"))
    assert division(source, tmp_path, LOOP_FEED) == (1, ["Cast", "Cast", "Loop"])


def test_a_body_survives_the_expansion_of_its_function() -> None:
    source = model(
        """g (seq(float[2]) rows) => (float[4] y) {
            mapped = SequenceMap(rows) <body = each (float[2] a) => (float[2] b) { b = Neg(a) }>
            y = ConcatFromSequence <axis = 0> (mapped)
        }"""
    )
    settings = ort.SessionOptions()
    settings.add_provider_for_devices(devices(), {})
    session = ort.InferenceSession(source, settings, enable_fallback=False)
    check(source, session, {"rows": [random(2), 2 * random(2)]})


def test_a_sequence_from_outside_is_left(tmp_path: Path) -> None:
    source = model(
        """g (float[n, 3] x, seq(float[3]) rows) => (float[n, 3] y) {
            row = SequenceAt(rows, first)
            y = Add(x, row)
        }""",
        first=np.array(0),
    )
    feed = {"x": random(4, 3), "rows": [random(3)]}
    assert division(source, tmp_path, feed) == (1, ["SequenceAt"])


@pytest.mark.parametrize("dim", ["batch=1:2:4,elsewhere=7", "x[0]=1:2:4"])
def test_options_reach_the_library(dim: str) -> None:
    session = open_model(DENSE, device="0", dim=dim)
    check(DENSE, session, {"x": random(4, 3)})
    with pytest.raises(Exception, match="the option dim allows 1 to 4"):
        session.run(None, {"x": random(5, 3)})
    check(DENSE, session, {"x": random(3, 3)})


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("fusoin", "max", 'did you mean "fusion"'),
        ("disable_rule", "unheard", "unheard"),
        ("device", "unheard", "unheard"),
        ("dim", "batch", "NAME=N"),
        ("state", "y=x", "does not apply"),
        ("hint", "store=y", "does not apply"),
    ],
)
def test_a_bad_option_is_named(key: str, value: str, message: str) -> None:
    with pytest.raises(Exception, match=message):
        open_model(DENSE, None, **{key: value})
