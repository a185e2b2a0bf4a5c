"""Without a GPU: the real builder from TensorRT-RTX, and the runtime's logic against a fake."""

import ctypes
import gc
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from tiny_bundle import INPUTS, SHIPPED_GRAPHS, write_tiny_bundle

from mopt_ros.cli import main
from mopt_ros.engines import Engines, build_engines
from mopt_ros.engines.bundle import TensorSpec
from mopt_ros.engines.gpu import Gpu
from mopt_ros.engines.reference import TOLERANCES, find_mismatch
from mopt_ros.engines.tensorrt_build import FALLBACK_ORDER, BuildVariant, build_plan
from mopt_ros.engines.tensorrt_cache import CachedEngine
from mopt_ros.engines.tensorrt_session import TensorRtSession
from mopt_ros.errors import EngineError

Status = Enum("Status", ["cudaSuccess", "cudaErrorNoDevice", "cudaErrorStreamCaptureInvalidated"])
OK = Status.cudaSuccess


class FakeCuda:
    """Device memory is host memory, and queued work happens only when the stream is awaited."""

    cudaError_t = Status
    cudaMemcpyKind = SimpleNamespace(cudaMemcpyHostToDevice="up", cudaMemcpyDeviceToHost="down")
    cudaStreamCaptureMode = SimpleNamespace(cudaStreamCaptureModeThreadLocal="local")
    cudaStreamNonBlocking = 1

    def __init__(self):
        self.name, self.processors, self.status, self.capture_status = b"Orin", 8, OK, OK
        self.host, self.device, self.queue, self.graphs = {}, {}, [], []
        self.captured_from, self.launches = None, 0

    def cudaGetLastError(self):
        return (OK,)

    def cudaStreamBeginCapture(self, stream, mode):
        assert self.captured_from is None
        self.captured_from = len(self.queue)
        return (OK,)

    def cudaStreamEndCapture(self, stream):
        graph, self.queue[self.captured_from :] = self.queue[self.captured_from :], []
        self.captured_from = None
        return self.capture_status, graph

    def cudaGraphInstantiate(self, graph, flags):
        self.graphs.append(graph.copy())
        return OK, len(self.graphs) - 1

    def cudaGraphDestroy(self, graph):
        graph.clear()

    def cudaGraphLaunch(self, handle, stream):
        self.launches += 1
        self.queue += self.graphs[handle]
        return (OK,)

    def cudaGraphExecDestroy(self, handle):
        self.graphs[handle] = None

    def cudaSetDevice(self, device):
        return (self.status,)

    def cudaGetDeviceProperties(self, device):
        return OK, SimpleNamespace(
            name=self.name, major=8, minor=7, multiProcessorCount=self.processors
        )

    def cudaStreamCreateWithFlags(self, flags):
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
        assert self.captured_from is None
        while self.queue:
            self.queue.pop(0)()
        return (OK,)

    @staticmethod
    def _allocate(memory, size):
        block = np.full(size, 0xFF, np.uint8)
        memory[block.ctypes.data] = block
        return OK, block.ctypes.data


class FakeEngine:
    """Also its own execution context. A plan is two marks and the path of an ONNX file."""

    def __init__(self, cuda, plan, graph):
        quality, fused, path = plan.decode().split(maxsplit=2)
        self.cuda, self.error = cuda, {"right": 0, "wrong": 0.5, "nan": np.nan}[quality]
        self.session = onnxruntime.InferenceSession(path)
        self.graph, self.tensors = graph, {**graph.outputs, **graph.inputs}
        if fused == "False":
            self.tensors["attention"] = TensorSpec("float16", (2, 9, 9))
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
        return stream_handle == 7 and self.bound.keys() == self.tensors.keys()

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
        self.graph, self.builds = bundle.graph("tiny"), 0
        self.qualities = ["right"] * len(FALLBACK_ORDER)

    def build_plan(self, trt, path, fused):
        self.builds += 1
        quality = self.qualities[FALLBACK_ORDER.index(BuildVariant(path.suffixes[0][1:], fused))]
        if quality == "fails":
            raise EngineError("out of memory")
        return f"{quality} {fused} {path}".encode()

    def Runtime(self, logger):
        return self

    def deserialize_cuda_engine(self, plan):
        return FakeEngine(self.cuda, plan, self.graph) if b" " in plan else None


@pytest.fixture
def fake(tmp_path, monkeypatch):
    fake = FakeTensorRt(write_tiny_bundle(tmp_path / "bundle"))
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
        assert find_mismatch(found, cpu.run("tiny", **inputs), 2e-3) is None
    assert (
        gpu.report
        == "tensorrt 10.3.0 on Orin sm87 x8 in fp16, because TensorRT and a GPU are there"
    )


def test_a_run_is_one_launch_of_a_cuda_graph_and_threads_take_turns(fake):
    engines = Engines(fake.bundle)
    images = [np.roll(INPUTS["image"], shift) for shift in range(32)]

    def run(image):
        return engines.run("tiny", image=image, token=INPUTS["token"])["features"]

    alone = list(map(run, images))
    assert fake.cuda.launches == 1 + len(images)  # the check is one too
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(run, images)), alone)


def test_an_engine_that_cannot_be_recorded_runs_and_says_so(fake):
    fake.cuda.capture_status = Status.cudaErrorStreamCaptureInvalidated
    engines = Engines(fake.bundle)
    inputs, expected = fake.bundle.reference(fake.graph)
    assert find_mismatch(engines.run("tiny", **inputs), expected, 2e-3) is None
    assert "'tiny' runs without a CUDA graph" in engines.report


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
    assert fake.cuda.graphs == [None]


def test_engines_are_cached_by_bundle_version_and_gpu(fake, tmp_path):
    lines = [*build_engines(fake.bundle), *build_engines(fake.bundle)]
    assert fake.builds == 1
    fake.__version__ = "10.13.2"
    lines += build_engines(fake.bundle)
    fake.cuda.name = b"NVIDIA Thor"
    lines += build_engines(fake.bundle)
    fake.cuda.processors = 20
    lines += build_engines(fake.bundle)
    lines += build_engines(write_tiny_bundle(tmp_path / "other", gain=0.02))
    assert fake.builds == 5
    assert set(lines) == {f"{path} runs in fp16" for path in tmp_path.rglob("*.engine")}


@pytest.mark.parametrize(
    ("qualities", "remark"),
    [
        (["wrong", "right", "right"], "runs in fp16 with unfused attention (fp16: wrong results"),
        (["fails", "right", "right"], "runs in fp16 with unfused attention (fp16: out of memory"),
        (["nan", "wrong", "right"], "runs in fp32 with unfused attention (fp16: wrong results"),
        (["wrong", "nan", "wrong"], "runs on the CPU: TensorRT has no right engine"),
    ],
)
def test_a_wrong_engine_gives_way_to_a_safer_one_that_is_named_at_each_start(
    fake, qualities, remark, caplog
):
    fake.qualities = qualities
    inputs, expected = fake.bundle.reference(fake.graph)
    for _ in range(2):
        caplog.clear()
        engines = Engines(fake.bundle)
        assert find_mismatch(engines.run("tiny", **inputs), expected, 2e-3) is None
        assert f"'tiny' {remark}" in engines.report
        assert remark in caplog.text
        assert fake.builds == [*qualities[:2], "right"].index("right") + 1
    fake.qualities = ["right"] * 3
    assert next(build_engines(fake.bundle)).endswith(" runs in fp16")
    engines = Engines(fake.bundle)
    engines.load_all()
    assert not engines.remarks


def test_tensorrt_by_name_never_runs_on_the_cpu(fake):
    fake.qualities = ["wrong"] * 3
    with pytest.raises(EngineError, match=r"no right engine for 'tiny'.*wrong results"):
        Engines(fake.bundle, "tensorrt").run("tiny", **INPUTS)
    with pytest.raises(EngineError, match="no right engine"):
        list(build_engines(fake.bundle))


def test_a_passing_want_of_memory_is_not_remembered(fake):
    fake.qualities = ["fails"] * 3
    Engines(fake.bundle).load_all()
    fake.qualities = ["right"] * 3
    engines = Engines(fake.bundle)
    engines.load_all()
    assert not engines.remarks


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes().replace(b'"format": 1', b'"format": 0')),
        lambda path: CachedEngine(b"junk", ()).write(path),
        lambda path: CachedEngine(b"wrong" + CachedEngine.read(path).plan[5:], ()).write(path),
    ],
)
def test_a_spoilt_cached_engine_is_rebuilt(fake, spoil, tmp_path, caplog):
    Engines(fake.bundle).load_all()
    (path,) = tmp_path.rglob("*.engine")
    kept = path.read_bytes()
    spoil(path)
    Engines(fake.bundle).load_all()
    assert path.read_bytes() == kept
    assert "Not using" in caplog.text


def test_a_cache_that_cannot_be_written_does_not_cost_the_gpu(fake, monkeypatch, caplog):
    def read_only(*_, **__):
        raise OSError(30, "Read-only file system")

    def load(builds):
        with monkeypatch.context() as patch:
            patch.setattr("fcntl.flock", read_only)
            engines = Engines(fake.bundle)
            engines.load_all()
            assert (engines.remarks, fake.builds) == ({}, builds)

    load(builds=1)
    assert "built again at the next start" in caplog.text
    with monkeypatch.context() as patch:
        patch.setattr("fcntl.flock", read_only)
        with pytest.raises(EngineError, match="Read-only"):
            list(build_engines(fake.bundle))
    list(build_engines(fake.bundle))
    load(builds=3)


def test_an_engine_with_other_tensors_gets_no_buffers(fake):
    fake.graph = SimpleNamespace(inputs=fake.graph.inputs, outputs={})
    with pytest.raises(EngineError, match="other tensors"):
        list(build_engines(fake.bundle))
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
    engines = Engines(fake.bundle)
    assert engines.backend == "onnxruntime"
    assert fault in engines.report
    assert fault in caplog.text


def test_the_doctor_builds_nothing_and_names_a_safer_engine(fake, capsys):
    doctor = ["doctor", "--bundle", str(fake.bundle.directory)]
    assert main(doctor) == 1
    assert "run `mopt build-engines`" in capsys.readouterr().out
    assert not fake.builds
    fake.qualities[0] = "wrong"
    assert main(["build-engines", *doctor[1:]]) == 0
    assert "tiny.engine runs in fp16 with unfused" in capsys.readouterr().out
    assert main(doctor) == 0
    assert re.search(r"note +tiny +runs in fp16 with unfused", capsys.readouterr().out)
    fake.cuda.status = Status.cudaErrorNoDevice
    assert main(doctor) == 1
    assert re.search(r"WRONG TensorRT .*cudaErrorNoDevice", capsys.readouterr().out)


def test_the_fakes_use_nvidias_names():
    trt = pytest.importorskip("tensorrt_rtx")
    from cuda.bindings import runtime

    assert {name for name in vars(FakeCuda) if name.startswith("cuda")} <= set(dir(runtime))
    methods = {name for name in vars(FakeEngine) if not name.startswith("_")}
    assert methods <= {*dir(trt.ICudaEngine), *dir(trt.IExecutionContext)}


@pytest.mark.parametrize(
    ("name", "variant"),
    [(name, FALLBACK_ORDER[0]) for name in SHIPPED_GRAPHS] + [("mopt", FALLBACK_ORDER[-1])],
    ids=str,
)
def test_every_shipped_graph_builds(bundle, name, variant):
    trt = pytest.importorskip("tensorrt_rtx")
    path = bundle.directory / bundle.graph(name).model_file(variant.precision)
    assert len(build_plan(trt, path, variant.fused)) > 100_000


def test_a_file_that_tensorrt_cannot_parse_is_named(tmp_path):
    trt = pytest.importorskip("tensorrt_rtx")
    (tmp_path / "junk.onnx").write_text("junk")
    with pytest.raises(EngineError, match=r"cannot parse .*junk\.onnx"):
        build_plan(trt, tmp_path / "junk.onnx")


@pytest.fixture
def gpu():
    runtime = pytest.importorskip("cuda.bindings.runtime")
    try:
        return Gpu(runtime)
    except EngineError as error:
        pytest.skip(f"needs a GPU: {error}")


def test_a_cuda_graph_takes_bytes_to_the_gpu_and_back(gpu):
    spec = TensorSpec.of(INPUTS["image"])
    sent, device, back = gpu.allocate_pinned(spec), gpu.allocate(spec), gpu.allocate_pinned(spec)
    recording = gpu.record(lambda: (gpu.upload(sent, device), gpu.download(device, back)))
    sent[...] = INPUTS["image"]
    gpu.replay(recording)
    gpu.wait()
    np.testing.assert_array_equal(back, INPUTS["image"])


@pytest.mark.skipif(find_spec("tensorrt") is None, reason="needs TensorRT and a GPU")
@pytest.mark.parametrize("variant", FALLBACK_ORDER, ids=str)
@pytest.mark.parametrize("name", SHIPPED_GRAPHS)
def test_each_form_agrees_with_pytorch_on_the_gpu(gpu, bundle, name, variant):
    import tensorrt

    graph = bundle.graph(name)
    plan = build_plan(tensorrt, bundle.file(graph.model_file(variant.precision)), variant.fused)
    session = TensorRtSession(tensorrt, gpu, plan, graph)
    inputs, expected = bundle.reference(graph)
    assert find_mismatch(session.run(inputs), expected, TOLERANCES[variant.precision]) is None
    assert not session.remark
