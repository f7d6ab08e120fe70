"""A model on a device, with the methods of ONNX Runtime's session."""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _tensors
from ._library import Error, Handle, ask, c, c_string, text
from ._model import INPUT, OUTPUT, Model, NodeArg
from ._options import Option, Options
from ._progress import Progress
from ._tensors import Array

T = TypeVar("T")
Feed = Mapping[str, ArrayLike]


class InferenceSession:
    """A model on an OpenCL device. Threads may share it, and their runs take turns.

    `model` is the path of an ONNX file, a JSON graph or a bundle; or the bytes of such a file.
    `options` are the keys of the C API, such as `device`, `precision`, `dim` and `state`.
    The first run compiles.
    """

    __module__ = "clfuse"

    def __init__(
        self, model: str | os.PathLike[str] | bytes, /, **options: Option
    ) -> None:
        chosen = Options(options)
        self._model = Model(model)
        self._context = Handle(c.clf_context_create, c.clf_context_release, chosen)
        self._runner = Handle(
            c.clf_runner_create,
            c.clf_runner_release,
            self._context,
            self._model,
            chosen,
        )

        inputs = self._model.names(INPUT)
        outputs = chosen.outputs() or self._model.names(OUTPUT)
        states = chosen.states(outputs)
        self._states = set(states.values())
        self._inputs = [name for name in inputs if name not in self._states]
        self._outputs = [name for name in outputs if name not in states]
        self._dtypes = {
            name: self._model.dtype(INPUT, index) for index, name in enumerate(inputs)
        }

        # The lock guards the runner, and the arrays whose memory it may still read.
        self._lock = threading.Lock()
        self._bound: dict[str, list[Array]] = {}
        self._prepared: set[frozenset[tuple[str, tuple[int, ...]]]] = set()

    @property
    def device(self) -> str:
        """The device's name."""
        return ask(c.clf_context_query, self._context, b"name")

    def get_inputs(self) -> list[NodeArg]:
        """The model's inputs, less those that have a default or are state."""
        return self._model.describe(INPUT, self._inputs)

    def get_outputs(self) -> list[NodeArg]:
        """The outputs that `run(None, ...)` gives: all but those that are state."""
        return self._model.describe(OUTPUT, self._outputs)

    def get_metadata(self, key: str) -> str | None:
        """An entry of the model's metadata, or None."""
        value = c.clf_model_metadata(self._model, c_string(key))
        return None if value is None else text(value)

    def run(self, output_names: Sequence[str] | None, input_feed: Feed) -> list[Array]:
        """Runs the model, and gives new arrays: the named outputs, or else those of `get_outputs()`."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list, as in [{output_names!r}]")
        names = output_names or self._outputs

        def run() -> list[Array]:
            c.clf_runner_run(self._runner)
            for name in self._states & self._bound.keys():
                del self._bound[name]
            return [_tensors.copy_output(self._runner, name) for name in names]

        arrays = self._arrays(input_feed)
        # One plan serves all extents from 2 up, so a request of a known kind rarely compiles.
        kind = frozenset(
            (name, tuple([min(extent, 2) for extent in array.shape]))
            for name, array in arrays.items()
        )
        if kind in self._prepared:
            return self._with_inputs(arrays, run)
        results = self._with_progress(arrays, run)
        self._prepared.add(kind)
        return results

    def reset_state(self) -> None:
        """Starts all that the option `state` keeps anew, as for a new text."""
        with self._lock:
            for name in self._states:
                self._unbind(name)

    def explain(
        self, input_feed: Feed | None = None, *, source: bool = False
    ) -> dict[str, Any]:
        """The plan for these inputs, or for typical shapes; with `source`, each kernel's OpenCL too."""
        kind = b"source" if source else b"plan"
        arrays = self._arrays(input_feed or {})
        return self._with_inputs(arrays, lambda: self._report(kind))

    def verify(self, input_feed: Feed) -> dict[str, Any]:
        """Checks each kernel against the reference evaluator. The report's "ok" is the verdict."""
        arrays = self._arrays(input_feed)
        return self._with_progress(arrays, lambda: self._report(b"verify"))

    def bench(self, input_feed: Feed, *, runs: int = 20) -> dict[str, Any]:
        """Times so many calls of `run(None, input_feed)`, after one that is not timed."""
        if runs < 1:
            raise Error(f"runs must be at least 1, not {runs}")
        self.run(None, input_feed)
        samples = []
        for _ in range(runs):
            start = time.perf_counter()
            self.run(None, input_feed)
            samples.append(1e3 * (time.perf_counter() - start))
        return {
            "runs": runs,
            "median_ms": float(np.median(samples)),
            "p90_ms": float(np.percentile(samples, 90)),
            "min_ms": min(samples),
            "samples_ms": samples,
        }

    def _arrays(self, feed: Feed) -> dict[str, Array]:
        return {
            name: _tensors.as_array(name, value, self._dtypes.get(name))
            for name, value in feed.items()
        }

    def _report(self, kind: bytes) -> dict[str, Any]:
        return dict(json.loads(ask(c.clf_runner_report, self._runner, kind)))

    def _unbind(self, name: str) -> None:
        with suppress(Error, TypeError):  # A wrong name was never bound.
            c.clf_runner_reset_input(self._runner, c_string(name))
        self._bound.pop(name, None)

    def _unbind_all_but_state(self) -> None:
        for name in self._bound.keys() - self._states:
            self._unbind(name)

    def _with_inputs(self, arrays: dict[str, Array], action: Callable[[], T]) -> T:
        with self._lock:
            try:
                self._unbind_all_but_state()  # Ctrl-C may have left some.
                for name, array in arrays.items():
                    self._bound.setdefault(name, []).append(array)
                    _tensors.bind(self._runner, name, array)
                return action()
            finally:
                self._unbind_all_but_state()

    def _with_progress(self, arrays: dict[str, Array], action: Callable[[], T]) -> T:
        """Compiles first, and lets Ctrl-C end the wait."""
        progress = Progress()

        def prepare_and_act() -> T:
            with progress.cancelled_by(lambda: c.clf_runner_cancel(self._runner)):
                c.clf_runner_prepare(self._runner, progress.callback, None)
                progress.raise_if_cancelled()
                return action()

        return progress.follow(lambda: self._with_inputs(arrays, prepare_and_act))
