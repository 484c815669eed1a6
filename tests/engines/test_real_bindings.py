"""The kernel and the stand-ins, against NVIDIA's real compiler and libraries."""

import ctypes
import inspect
import json
import os
import re
import subprocess
import sys

import pytest

from endoscore.edge.scoring.cuda_preprocess import KERNELS
from endoscore.engines.runtime import cuda, cuda_graph
from tests.nvidia import installed
from tests.support import STANDINS

# What TensorRT's bindings need of its libraries, to be imported with no GPU.
SYMBOLS = """createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
createNvOnnxParser_INTERNAL createNvOnnxParserRefitter_INTERNAL getBuilderPluginRegistry
getPluginRegistry getNvOnnxParserVersion initLibNvInferPlugins"""
LIST_MISSING = """
import functools, json, sys
print(json.dumps([
    name for name in sys.argv[1:]
    if functools.reduce(lambda on, part: getattr(on, part, ...), name.split("."), real) is ...
]))
"""


def public_names(module):
    names = []
    for name, value in vars(module).items():
        if not name.startswith("_") and not inspect.ismodule(value):
            members = vars(value) if inspect.isclass(value) else ()
            names += [name, *(f"{name}.{one}" for one in members if not one.startswith("_"))]
    return names


def missing_from(importing, names, **environment):
    command = [sys.executable, "-c", importing + LIST_MISSING, *names, "invented"]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_kernels_compile_for_orin_with_cuda_12_6_and_fetch_whole_words():
    libraries = installed("nvrtc-12.6") / "nvidia/cuda_nvrtc/lib"
    ctypes.CDLL(str(libraries / "libnvrtc-builtins.so.12.6"))
    nvrtc, program, size = (
        ctypes.CDLL(str(libraries / "libnvrtc.so.12")),
        ctypes.c_void_p(),
        ctypes.c_size_t(),
    )
    assert not nvrtc.nvrtcCreateProgram(
        ctypes.byref(program), KERNELS.read_bytes(), None, 0, None, None
    )
    failed = nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=sm_87"))
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetProgramLog(program, log := ctypes.create_string_buffer(size.value))
    assert (failed, log.value) == (0, b"")
    nvrtc.nvrtcGetCUBINSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetCUBIN(program, cubin := ctypes.create_string_buffer(size.value))
    assert b".text.preprocess\0" in cubin.raw
    assert b".text.fetch\0" in cubin.raw
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    nvrtc.nvrtcGetPTX(program, ptx := ctypes.create_string_buffer(size.value))
    [fetch] = [part for part in ptx.value.decode().split(".entry ") if part.startswith("fetch(")]
    loads = set(re.findall(r"\bld\.(?!param)\S*?((?:v\d\.)?[a-z]\d+)\s", fetch))
    assert loads and loads <= {"v4.u32", "v2.u64"}, "mapped memory is read 16 bytes at a time"


def test_the_driver_calls_are_those_of_the_real_header():
    header = installed("cuda-12.6") / "nvidia/cuda_runtime/include/cuda.h"
    constants = {
        "CU_MEMHOSTREGISTER_DEVICEMAP": cuda.REGISTER_DEVICE_MAP,
        "CU_STREAM_CAPTURE_MODE_THREAD_LOCAL": cuda_graph.CAPTURE_MODE_THREAD_LOCAL,
    }
    stand_in = (STANDINS / "libcuda.c").read_text()
    checks = "".join(f"_Static_assert({name} == {value});" for name, value in constants.items())
    command = ["gcc", "-fsyntax-only", "-Werror", "-Wmissing-prototypes", "-include", header]
    subprocess.run([*command, "-xc", "-"], input=stand_in + checks, text=True, check=True)
    product = inspect.getsource(cuda) + inspect.getsource(cuda_graph)
    called = set(re.findall(r"driver\.(cu\w+)", product))
    assert called == set(re.findall(r"^CUresult (\w+)", stand_in, re.M))


@pytest.mark.parametrize("version", ["10.3", "10.16"])
def test_the_tensorrt_stand_in_has_only_real_names(version, standins, tmp_path):
    source = "".join(f"long {symbol}() {{ return 0; }}" for symbol in SYMBOLS.split())
    for name in ("libnvinfer.so.10", "libnvonnxparser.so.10", "libnvinfer_plugin.so.10"):
        command = [
            "gcc",
            "-shared",
            "-fPIC",
            f"-Wl,-soname,{name}",
            "-xc",
            "-",
            "-o",
            tmp_path / name,
        ]
        subprocess.run(command, input=source, text=True, check=True)
    paths = {"PYTHONPATH": str(installed(f"tensorrt-{version}")), "LD_LIBRARY_PATH": str(tmp_path)}
    names = public_names(standins("tensorrt"))
    assert missing_from("import tensorrt_bindings as real", names, **paths) == ["invented"]


def test_the_gpio_stand_in_has_only_real_names(standins):
    importing = "import os; os.access = lambda *_: True; import Jetson.GPIO as real"
    board = {"JETSON_TESTING_MODEL_NAME": "JETSON_ORIN_NANO", "PYTHONPATH": ""}
    assert missing_from(importing, public_names(standins("Jetson.GPIO")), **board) == ["invented"]
