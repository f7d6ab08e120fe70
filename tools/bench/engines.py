"""The runtimes that compare.py times. Each has a process of its own, and imports only what it needs."""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass
class Task:
    model: Path
    inputs: Arrays
    outputs: list[str]
    library: Path
    options: dict[str, str]  # For clfuse.
    device: str  # The name of clfuse's OpenCL device.
    threads: int
    scratch: Path


@dataclass
class Engine:
    about: str
    run: Callable[
        [], list[np.ndarray]
    ]  # From inputs on the host to outputs on the host.
    device_ms: Callable[[], float] | None = (
        None  # One run, from its first kernel's start to its last one's end.
    )


class Clfuse:
    """A context, through the C API. Its handles last as long as the process."""

    DTYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")

    def __init__(self, library: Path, options: dict[str, str]) -> None:
        self.api = api = ctypes.CDLL(str(library.resolve()))
        api.clf_last_error.restype = api.clf_version.restype = ctypes.c_char_p
        api.clf_tensor_shape.restype = ctypes.POINTER(ctypes.c_int64)
        api.clf_tensor_data.restype = ctypes.c_void_p
        self.version = api.clf_version().decode()
        self.options = self.make("options_create")
        for key, value in options.items():
            self.call("options_set", self.options, key, value)
        self.context = self.make("context_create", self.options)

    def call(self, function: str, *arguments: Any) -> None:
        encoded = [
            item.encode() if isinstance(item, str) else item for item in arguments
        ]
        if getattr(self.api, "clf_" + function)(*encoded):
            raise RuntimeError(self.api.clf_last_error().decode())

    def make(self, function: str, *arguments: Any) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self.call(function, *arguments, ctypes.byref(handle))
        return handle

    def text(self, function: str, *arguments: Any) -> str:
        return ctypes.string_at(self.make(function, *arguments)).decode()

    def query(self, key: str) -> str:
        return self.text("context_query", self.context, key)

    def wrap(self, array: np.ndarray) -> ctypes.c_void_p:
        dtype = self.DTYPES.index(array.dtype.name)
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        return self.make(
            "tensor_wrap",
            dtype,
            array.ndim,
            shape,
            None,
            ctypes.c_void_p(array.ctypes.data),
        )

    def view(self, tensor: ctypes.c_void_p) -> np.ndarray:
        shape = self.api.clf_tensor_shape(tensor)[: self.api.clf_tensor_rank(tensor)]
        dtype = np.dtype(self.DTYPES[self.api.clf_tensor_dtype(tensor)])
        memory = ctypes.c_char * (int(np.prod(shape)) * dtype.itemsize)
        return np.frombuffer(
            memoryview(memory.from_address(self.api.clf_tensor_data(tensor))), dtype
        ).reshape(shape)


def clfuse(task: Task, **options: str) -> Engine:
    clf = Clfuse(task.library, task.options | options)
    runner = clf.make(
        "runner_create",
        clf.context,
        clf.make("model_load", str(task.model)),
        clf.options,
    )
    for name, array in task.inputs.items():
        clf.call("runner_set_input", runner, name, clf.wrap(array))

    def run() -> list[np.ndarray]:
        clf.call("runner_run", runner)
        return [
            clf.view(clf.make("runner_output", runner, name)) for name in task.outputs
        ]

    def device_ms() -> float:
        return json.loads(clf.text("runner_report", runner, "profile"))["span_ms"]

    about = f"clfuse {clf.version}"
    if options.get("gemm") == "clblast":
        about = f"clblast is {about} with `--gemm clblast`: CLBlast does the matrix products"
    return Engine(about, run, device_ms)


def onnx_runtime(task: Task) -> Engine:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = task.threads
    session = onnxruntime.InferenceSession(
        str(task.model), options, ["CPUExecutionProvider"]
    )
    about = f"ONNX Runtime {onnxruntime.__version__}, {task.threads} CPU threads"
    return Engine(about, lambda: session.run(task.outputs, task.inputs))


def python_package(task: Task) -> Engine:
    package = import_module("clfuse")
    session = package.InferenceSession(task.model, **task.options)
    about = f"python is the package clfuse {package.__version__}"
    return Engine(about, lambda: session.run(task.outputs, task.inputs))


def provider(task: Task) -> Engine:
    import onnxruntime

    plugin = import_module("clfuse.ort")
    name = plugin.get_ep_name()
    onnxruntime.disable_telemetry_events()
    onnxruntime.register_execution_provider_library(name, plugin.get_library_path())
    devices = [item for item in onnxruntime.get_ep_devices() if item.ep_name == name]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(devices, task.options)
    session = onnxruntime.InferenceSession(str(task.model), options)
    if name not in session.get_providers():
        raise RuntimeError("it fell back to the CPU")
    about = f"provider is ONNX Runtime {onnxruntime.__version__} with clfuse's provider"
    return Engine(about, lambda: session.run(task.outputs, task.inputs))


def need_same_device(task: Task, name: str) -> None:
    if name.strip() != task.device.strip():
        raise RuntimeError(f"it chose another device, {name or 'the host'}")


def tinygrad(task: Task) -> Engine:
    os.environ.setdefault("DEV", "CL")
    from tinygrad import Device, Tensor, TinyJit
    from tinygrad.nn.onnx import OnnxRunner

    need_same_device(task, getattr(Device[Device.DEFAULT], "device_name", ""))
    model = OnnxRunner(task.model)

    @TinyJit
    def replay(**inputs: Any) -> list[Any]:
        outputs = model(inputs)
        return [outputs[name].realize() for name in task.outputs]

    def run() -> list[np.ndarray]:
        inputs = {name: Tensor(array).realize() for name, array in task.inputs.items()}
        return [output.numpy() for output in replay(**inputs)]

    return Engine(
        f"tinygrad {version('tinygrad')}, JIT, BEAM={os.environ.get('BEAM', '0')}", run
    )


def mnn(task: Task, backend: str) -> Engine:
    # The converter itself, since its wrapper in MNN.tools reports each use over the network.
    import _tools
    import MNN

    opencl, tuned_buffers, backends = 3, 4 | 64, 2
    converted = str(task.scratch / "model.mnn")
    _tools.mnnconvert(
        ["", "-f", "ONNX", "--modelFile", str(task.model), "--MNNModel", converted]
    )
    if not Path(converted).exists():
        raise RuntimeError("it cannot convert the model")
    net = MNN.Interpreter(converted)
    mode = task.threads if backend == "CPU" else tuned_buffers
    session = net.createSession(
        {"backend": backend, "precision": "high", "numThread": mode}
    )
    if backend == "OPENCL" and net.getSessionInfo(session, backends) != opencl:
        raise RuntimeError("it was built without OpenCL, or does not take this device")

    def host_tensor(array: np.ndarray) -> Any:
        kind, dtype = (
            (MNN.Halide_Type_Float, "f4")
            if array.dtype.kind == "f"
            else (MNN.Halide_Type_Int, "i4")
        )
        return MNN.Tensor(
            array.shape, kind, array.astype(dtype), MNN.Tensor_DimensionType_Caffe
        )

    inputs = [
        (net.getSessionInput(session, name), host_tensor(array))
        for name, array in task.inputs.items()
    ]
    results = [net.getSessionOutput(session, name) for name in task.outputs]
    outputs = [(result, host_tensor(np.zeros(result.getShape()))) for result in results]

    def run() -> list[np.ndarray]:
        for tensor, host in inputs:
            tensor.copyFrom(host)
        net.runSession(session)
        for tensor, host in outputs:
            tensor.copyToHostTensor(host)
        return [host.getNumpyData() for _, host in outputs]

    where = (
        f"{mode} CPU threads"
        if backend == "CPU"
        else "buffers on the OpenCL device of its choice"
    )
    return Engine(f"MNN {version('MNN')}, high precision, {where}", run)


def opencv(task: Task) -> Engine:
    os.environ.setdefault("OPENCV_OPENCL_DEVICE", ":ALL:" + task.device)
    os.environ["OPENCV_DNN_OPENCL_ALLOW_ALL_DEVICES"] = "1"
    os.environ.setdefault("OPENCV_OCL4DNN_CONFIG_PATH", str(task.scratch))
    import cv2

    need_same_device(
        task, cv2.ocl.Device.getDefault().name() if cv2.ocl.useOpenCL() else ""
    )
    net = cv2.dnn.readNetFromONNX(str(task.model))
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_OPENCV)
    net.setPreferableTarget(cv2.dnn.DNN_TARGET_OPENCL)

    def run() -> list[Any]:
        for name, array in task.inputs.items():
            net.setInput(array, name)
        return list(net.forward(task.outputs))

    return Engine(
        f"OpenCV {cv2.__version__}, whose layers may fall back to the host", run
    )


def pytorch(task: Task, device: str) -> Engine:
    sys.path.append(str(Path(__file__).parents[1] / "models"))
    import export_models
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("there is no CUDA device")
    recipe = task.model.with_name(export_models.RECIPE_FILE)
    if not recipe.exists():
        raise RuntimeError("it runs only what export_models.py wrote")
    model, example = export_models.build(recipe.read_text().strip())
    model.to(device)
    torch.set_grad_enabled(False)
    torch.set_num_threads(task.threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False

    def upload() -> list[Any]:
        return [torch.from_numpy(task.inputs[name]).to(device) for name in example]

    def run() -> list[np.ndarray]:
        return [model(*upload()).cpu().numpy()]

    def device_ms() -> float:
        inputs = upload()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        # Keeps the device busy, so that the first launch's latency is not counted.
        model(*inputs)
        start.record()
        model(*inputs)
        end.record()
        end.synchronize()
        return start.elapsed_time(end)

    about = f"PyTorch {torch.__version__}, eager"
    if device == "cpu":
        return Engine(f"{about}, {task.threads} CPU threads", run)
    cuda = (
        f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}, TF32 off"
    )
    return Engine(f"{about}, {cuda}, on {torch.cuda.get_device_name()}", run, device_ms)


LEVELS = {level: partial(clfuse, fusion=level) for level in ("auto", "none", "max")}
PEERS: dict[str, Callable[[Task], Engine]] = {
    "onnxruntime": onnx_runtime,
    "python": python_package,
    "provider": provider,
    "tinygrad": tinygrad,
    "mnn": partial(mnn, backend="OPENCL"),
    "mnn-cpu": partial(mnn, backend="CPU"),
    "opencv": opencv,
    "clblast": partial(clfuse, gemm="clblast"),
    "torch": partial(pytorch, device="cuda"),
    "torch-cpu": partial(pytorch, device="cpu"),
}
