"""TensorRT, computing with ONNX Runtime. STANDIN_FAIL names a step that is to fail."""

import enum
import os

import numpy as np
import onnxruntime
from pycuda import driver as _cuda

__version__ = os.environ.get("STANDIN_TENSORRT_VERSION", "10.3.0")


def _fails(step):
    return os.environ.get("STANDIN_FAIL") == step


if _fails("import"):
    raise ImportError("libnvdla_compiler.so: cannot open shared object file")


def _header():
    return f"plan of {__version__}\n".encode()


def _session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model, options)


class _Strict:
    """Setting a name that the real class lacks is an error, as it is in pybind11."""

    def __setattr__(self, name, value):
        if not name.startswith("_") and not hasattr(type(self), name):
            raise AttributeError(name)
        super().__setattr__(name, value)


class NetworkDefinitionCreationFlag(enum.Enum):
    STRONGLY_TYPED = 1

    def __int__(self):
        return 0 if __version__.startswith("11") else self.value


class MemoryPoolType(enum.Enum):
    WORKSPACE = 0


class DataType(enum.Enum):
    FLOAT = "tensor(float)"
    HALF = "tensor(float16)"


def nptype(trt_type):
    return {DataType.FLOAT: np.float32, DataType.HALF: np.float16}[trt_type]


class Logger:
    WARNING = 2

    def __init__(self, min_severity):
        pass


class IProgressMonitor:
    def __init__(self):
        self._initialised = True


class IHostMemory(bytearray):
    pass


class INetworkDefinition(_Strict):
    def __init__(self, flags):
        self._typed = flags == 1 << int(NetworkDefinitionCreationFlag.STRONGLY_TYPED)
        self._model = None


class OnnxParser(_Strict):
    num_errors = 0

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model, path=None):
        if _fails("parse"):
            self.num_errors = 1
            return False
        _session(model)
        self._network._model = model
        return True

    def get_error(self, index):
        return ["UNSUPPORTED_NODE: no importer for op"][index]


class ITimingCache(_Strict):
    def __init__(self, content):
        self._content = bytes(content)

    def serialize(self):
        return IHostMemory(self._content)


class IBuilderConfig(_Strict):
    builder_optimization_level = 3
    progress_monitor = None
    _cache = None

    def set_memory_pool_limit(self, pool, pool_size):
        assert isinstance(pool, MemoryPoolType)

    def create_timing_cache(self, serialized_timing_cache):
        return ITimingCache(serialized_timing_cache)

    def set_timing_cache(self, cache, ignore_mismatch):
        if cache._content not in (b"", _header()):
            return False
        self._cache = cache
        return True

    def get_timing_cache(self):
        return self._cache


class Builder(_Strict):
    def __init__(self, logger):
        _cuda.Context.require()

    def create_network(self, flags=0):
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        if _fails("build") or not network._typed or network._model is None:
            return None
        monitor, steps = config.progress_monitor, 1 if config._cache._content else 4
        assert monitor._initialised
        monitor.phase_start("Timing tactics", None, steps)
        if not all(monitor.step_complete("Timing tactics", step) for step in range(steps)):
            return None
        monitor.phase_finish("Timing tactics")
        config._cache._content = _header()
        return IHostMemory(_header() + network._model)


class IExecutionContext(_Strict):
    def __init__(self, engine):
        self._engine, self._addresses = engine, {}
        self._has_run = False

    def set_tensor_address(self, name, memory):
        if type(memory) is not int:
            raise TypeError("incompatible function arguments")
        self._addresses[name] = memory
        return name in self._engine._tensors

    def execute_async_v3(self, stream_handle):
        _cuda.Context.require()
        if _fails("execute") or set(self._addresses) != set(self._engine._tensors):
            return False
        stream = _cuda.Stream.by_handle[stream_handle]
        if stream.capturing and (_fails("capture") or not self._has_run):  # a first run allocates
            stream.spoil_capture()
            return False
        self._has_run = True
        if not (stream.capturing and _fails("record")):
            stream.put(self._compute)
        return True

    def _compute(self):
        session = self._engine._session
        inputs = {
            one.name: _cuda.floats_at(self._addresses[one.name]).reshape(one.shape)
            for one in session.get_inputs()
        }
        for tensor, values in zip(session.get_outputs(), session.run(None, inputs), strict=True):
            overflow = np.nan if _fails("overflow") else 0
            _cuda.floats_at(self._addresses[tensor.name])[:] = values.ravel() + overflow


class ICudaEngine(_Strict):
    def __init__(self, model):
        self._session = _session(model)
        tensors = (*self._session.get_inputs(), *self._session.get_outputs())
        self._tensors = {tensor.name: tensor for tensor in tensors}

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return DataType(self._tensors[name].type)

    def create_execution_context(self):
        _cuda.Context.require()
        return IExecutionContext(self)


class Runtime(_Strict):
    def __init__(self, logger):
        _cuda.Context.require()

    def deserialize_cuda_engine(self, serialized_engine):
        if not serialized_engine.startswith(_header()):
            return None
        return ICudaEngine(serialized_engine.removeprefix(_header()))
