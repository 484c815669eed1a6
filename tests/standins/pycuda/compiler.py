"""Compiles a CUDA kernel for the host, in place of nvcc."""

import hashlib
import subprocess
from pathlib import Path

from pycuda.driver import CompileError, Context

HOST = Path(__file__).with_name("host.cpp")


def compile(source, nvcc="nvcc", options=None, keep=False, no_extern_c=False, cache_dir=None):
    Context.require()
    if not no_extern_c:
        source = f'extern "C" {{\n{source}\n}}\n'
    source = HOST.read_text().replace("KERNEL_SOURCE", source)
    cached = Path(cache_dir) / (hashlib.md5(source.encode()).hexdigest() + ".cubin")
    if not cached.exists():
        command = ["g++", "-std=c++17", "-O2", "-shared", "-fPIC", "-x", "c++", "-", "-o", cached]
        command += ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"]  # as a GPU faults
        built = subprocess.run(command, input=source, text=True, capture_output=True)
        if built.returncode:
            raise CompileError(built.stderr)
    return cached.read_bytes()
