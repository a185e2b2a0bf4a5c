"""Without a GPU: the real builder from TensorRT-RTX, and the runtime's logic against a fake."""

import ctypes
import gc
import sys
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from test_export import tiny

from mopt_ros.engines import Engines, build_engines
from mopt_ros.engines.bundle import TensorSpec
from mopt_ros.engines.gpu import Gpu
from mopt_ros.engines.reference import find_mismatch
from mopt_ros.engines.tensorrt_build import build_plan
from mopt_ros.errors import EngineError
from mopt_training.export import write_bundle

INPUTS = tiny().inputs
Status = Enum("Status", ["cudaSuccess", "cudaErrorNoDevice"])
OK = Status.cudaSuccess


class FakeCuda:
    """Device memory is host memory, and queued work happens only when the stream is awaited."""

    cudaError_t = Status
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice="up", cudaMemcpyDeviceToHost="down")

    def __init__(self):
        self.name, self.status = b"Orin", OK
        self.host, self.device, self.queue = {}, {}, []

    def cudaSetDevice(self, device):
        return (self.status,)

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(name=self.name, major=8, minor=7)

    def cudaStreamCreate(self):
        return OK, 7

    def cudaStreamDestroy(self, stream):
        return (OK,)

    def cudaMallocHost(self, size):
        return self._allocate(self.host, size)

    def cudaMalloc(self, size):
        return self._allocate(self.device, size)

    def cudaFreeHost(self, address):
        del self.host[address]

    def cudaFree(self, address):
        del self.device[address]

    def cudaMemcpyAsync(self, to, source, size, kind, stream):
        into, out_of = (self.device, self.host) if kind == "up" else (self.host, self.device)
        assert into[to].nbytes == out_of[source].nbytes == size
        self.queue.append(lambda: ctypes.memmove(to, source, size))
        return (OK,)

    def cudaStreamSynchronize(self, stream):
        while self.queue:
            self.queue.pop(0)()
        return (OK,)

    @staticmethod
    def _allocate(memory, size):
        block = np.full(size, 0xFF, np.uint8)
        memory[block.ctypes.data] = block
        return OK, block.ctypes.data


class FakeEngine:
    """Also its own execution context. A plan is an ONNX file behind a mark of its quality."""

    def __init__(self, cuda, plan, graph):
        self.cuda, self.error = cuda, 0.5 if plan.startswith(b"wrong") else 0
        self.session = onnxruntime.InferenceSession(plan[5:])
        self.graph, self.tensors = graph, {**graph.outputs, **graph.inputs}
        self.num_io_tensors, self.bound = len(self.tensors), {}

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_dtype(self, name):
        return self.tensors[name].dtype

    def get_tensor_shape(self, name):
        return self.tensors[name].shape

    def create_execution_context(self):
        return self

    def set_tensor_address(self, name, address):
        spec = self.tensors[name]
        self.bound[name] = self.cuda.device[address].view(spec.dtype).reshape(spec.shape)
        return True

    def execute_async_v3(self, stream_handle):
        self.cuda.queue.append(self._execute)
        return stream_handle == 7

    def _execute(self):
        inputs = {name: self.bound[name] for name in self.graph.inputs}
        for name, values in zip(self.graph.outputs, self.session.run(None, inputs), strict=True):
            self.bound[name][...] = values + self.error


class FakeTensorRt:
    __version__ = "10.3.0"
    __spec__ = "installed"
    nptype = np.dtype

    class Logger(str):
        WARNING = "warning"

    def __init__(self, bundle):
        self.bundle, self.cuda = bundle, FakeCuda()
        self.graph, self.quality, self.builds = bundle.graph("tiny"), b"right", 0

    def build_plan(self, trt, path):
        self.builds += 1
        return self.quality + path.read_bytes()

    def Runtime(self, logger):
        return self

    def deserialize_cuda_engine(self, plan):
        return FakeEngine(self.cuda, plan, self.graph) if len(plan) > 5 else None


@pytest.fixture
def fake(tmp_path, monkeypatch):
    fake = FakeTensorRt(write_bundle([tiny()], {}, tmp_path / "bundle"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "tensorrt", fake)
    monkeypatch.setitem(sys.modules, "cuda.bindings", SimpleNamespace(runtime=fake.cuda))
    monkeypatch.setattr("mopt_ros.engines.tensorrt_backend.build_plan", fake.build_plan)
    return fake


def test_results_agree_with_onnx_runtime_and_outlive_the_next_run(fake):
    gpu, cpu = Engines(fake.bundle), Engines(fake.bundle, "onnxruntime")
    cases = [{**INPUTS, "image": INPUTS["image"][:, ::-1] // divisor} for divisor in (1, 2)]
    results = [gpu.run("tiny", **inputs) for inputs in cases]
    assert gpu.backend == "tensorrt"
    for inputs, found in zip(cases, results, strict=True):
        assert find_mismatch(found, cpu.run("tiny", **inputs), 1e-4) is None


def test_buffers_are_allocated_once_and_freed(fake):
    engines = Engines(fake.bundle, "tensorrt")
    assert not fake.cuda.device
    engines.load_all()
    addresses = set(fake.cuda.device)
    engines.run("tiny", **INPUTS)
    assert set(fake.cuda.device) == addresses
    assert len(addresses) == len(fake.cuda.host) == 4
    del engines
    gc.collect()
    assert not fake.cuda.device
    assert not fake.cuda.host


def test_engines_are_cached_by_bundle_version_and_gpu(fake, tmp_path):
    paths = build_engines(fake.bundle) + build_engines(fake.bundle)
    assert fake.builds == 1
    fake.__version__ = "10.13.2"
    paths += build_engines(fake.bundle)
    fake.cuda.name = b"NVIDIA Thor"
    paths += build_engines(fake.bundle)
    paths += build_engines(write_bundle([tiny(1)], {}, tmp_path / "other"))
    assert fake.builds == len(set(paths)) == 4
    assert all(map(Path.is_file, paths))


def test_a_wrong_engine_is_neither_used_nor_kept(fake, tmp_path):
    fake.quality = b"wrong"
    engines = Engines(fake.bundle)
    for _ in range(2):
        with pytest.raises(EngineError, match="'tiny' gives wrong results"):
            engines.run("tiny", **INPUTS)
    assert not list(tmp_path.rglob("*.engine"))


@pytest.mark.parametrize("spoil", [lambda plan: b"wrong" + plan[5:], lambda plan: b""])
def test_a_spoilt_cached_engine_is_rebuilt(fake, spoil, caplog):
    (path,) = build_engines(fake.bundle)
    plan = path.read_bytes()
    path.write_bytes(spoil(plan))
    Engines(fake.bundle).load_all()
    assert path.read_bytes() == plan
    assert "Not using" in caplog.text


def test_an_engine_with_other_tensors_gets_no_buffers(fake):
    fake.graph = SimpleNamespace(inputs=fake.graph.inputs, outputs={})
    with pytest.raises(EngineError, match="other tensors"):
        build_engines(fake.bundle)
    assert not fake.cuda.device


@pytest.mark.parametrize("fault", ["cudaErrorNoDevice", "too old", "cuda-python"])
def test_without_a_usable_gpu_only_auto_takes_the_cpu(fake, fault, monkeypatch, caplog):
    if fault == "too old":
        fake.__version__ = "8.6.2"
    elif fault == "cuda-python":
        monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    else:
        fake.cuda.status = Status.cudaErrorNoDevice
    with pytest.raises(EngineError, match=fault):
        Engines(fake.bundle, "tensorrt")
    assert Engines(fake.bundle).backend == "onnxruntime"
    assert fault in caplog.text


def test_the_fakes_use_nvidias_names():
    trt = pytest.importorskip("tensorrt_rtx")
    from cuda.bindings import runtime

    assert {name for name in vars(FakeCuda) if name.startswith("cuda")} <= set(dir(runtime))
    methods = {name for name in vars(FakeEngine) if not name.startswith("_")}
    assert methods <= {*dir(trt.ICudaEngine), *dir(trt.IExecutionContext)}


def test_every_shipped_graph_builds(bundle):
    trt = pytest.importorskip("tensorrt_rtx")
    sizes = [len(build_plan(trt, bundle.file(graph.onnx_file))) for graph in bundle.graphs.values()]
    assert min(sizes) > 0


def test_a_file_that_tensorrt_cannot_parse_is_named(tmp_path):
    trt = pytest.importorskip("tensorrt_rtx")
    (tmp_path / "junk.onnx").write_text("junk")
    with pytest.raises(EngineError, match=r"cannot parse .*junk\.onnx"):
        build_plan(trt, tmp_path / "junk.onnx")


@pytest.fixture
def gpu():
    from cuda.bindings import runtime

    try:
        return Gpu(runtime)
    except EngineError as error:
        pytest.skip(f"needs a GPU: {error}")


def test_bytes_reach_the_gpu_and_come_back(gpu):
    buffer = gpu.allocate(TensorSpec.of(INPUTS["image"]))
    buffer.host[...] = INPUTS["image"]
    gpu.upload(buffer)
    gpu.wait()
    buffer.host[...] = 0
    gpu.download(buffer)
    gpu.wait()
    np.testing.assert_array_equal(buffer.host, INPUTS["image"])


@pytest.mark.skipif(find_spec("tensorrt") is None, reason="needs TensorRT and a GPU")
def test_shipped_graphs_agree_with_pytorch_on_the_gpu(gpu, bundle):
    engines = Engines(bundle, "tensorrt")
    for graph in bundle.graphs.values():
        inputs, expected = bundle.reference(graph)
        assert find_mismatch(engines.run(graph.name, **inputs), expected, 0.01) is None
