"""pycuda's driver. A stream's work is done only when it is synchronised. Memory starts as NaN."""

import atexit
import ctypes
import os
import tempfile
import threading

import numpy as np


class Error(Exception):
    pass


class LogicError(Error):
    pass


class CompileError(Error):
    pass


class host_alloc_flags:
    DEVICEMAP = 2


_initialised = False
_pushed_on = []
_live = {}
allocations_made = 0


@atexit.register
def _abort_if_pushed():
    if _pushed_on:
        os.abort()


def init():
    global _initialised
    if os.environ.get("STANDIN_FAIL") == "init":
        raise Error("cuInit failed: no CUDA-capable device is detected")
    _initialised = True


def get_version():
    return (12, 6, 0)


def get_driver_version():
    return 12060


class Context:
    def push(self):
        _pushed_on.append(threading.get_ident())

    def pop(self):
        Context.require()
        _pushed_on.pop()

    @staticmethod
    def require():
        if threading.get_ident() not in _pushed_on:
            raise LogicError("invalid device context - no currently active context?")


class Device:
    def __init__(self, number):
        if not _initialised:
            raise LogicError("cuDeviceGet failed: initialization error")

    def name(self):
        return "Stand-in Orin"

    def compute_capability(self):
        return (8, 7)

    def retain_primary_context(self):
        return Context()


class Stream:
    by_handle = {}  # noqa: RUF012

    def __init__(self):
        Context.require()
        self._queued = []
        self._recordings = []
        self._spoilt = False
        self.capturing = False
        self.launches = 0
        self._callbacks = (  # libcuda.c calls these
            ctypes.CFUNCTYPE(None)(self._begin_capture),
            ctypes.CFUNCTYPE(ctypes.c_int)(self._end_capture),
            ctypes.CFUNCTYPE(None, ctypes.c_int)(self._replay),
        )
        pointers = (ctypes.cast(callback, ctypes.c_void_p) for callback in self._callbacks)
        self._table = (ctypes.c_void_p * 3)(*pointers)
        self.handle = ctypes.addressof(self._table)
        Stream.by_handle[self.handle] = self

    def _begin_capture(self):
        self.capturing = True
        self._spoilt = False
        self._recordings.append([])

    def _end_capture(self):
        self.capturing = False
        return -1 if self._spoilt else len(self._recordings) - 1

    def _replay(self, recording):
        self.launches += 1
        self._queued += self._recordings[recording]

    def spoil_capture(self):
        self._spoilt = True

    def put(self, work):
        if self.capturing:
            self._recordings[-1].append(work)
        else:
            self.launches += 1
            self._queued.append(work)

    def synchronize(self):
        Context.require()
        if self.capturing:
            self.spoil_capture()
            raise LogicError("operation not permitted when stream is capturing")
        while self._queued:
            self._queued.pop(0)()


class _Allocation(bytearray):
    def __init__(self, size):
        global allocations_made
        Context.require()
        super().__init__(b"\xff" * size)
        self.address = np.frombuffer(self, np.uint8).ctypes.data
        _live[self.address] = self
        allocations_made += 1

    def free(self):
        Context.require()
        for stream in Stream.by_handle.values():  # freeing waits for the device
            stream.synchronize()
        del _live[self.address]


class DeviceAllocation(_Allocation):
    def __int__(self):
        return self.address


class PagelockedHostAllocation(_Allocation):
    flags = 0

    def get_device_pointer(self):
        if not self.flags & host_alloc_flags.DEVICEMAP:
            raise LogicError("cuMemHostGetDevicePointer failed: invalid argument")
        return self.address


def mem_alloc(size):
    return DeviceAllocation(size)


def pagelocked_empty(shape, dtype, order="C", mem_flags=0):
    memory = PagelockedHostAllocation(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    memory.flags = mem_flags
    return np.ndarray(shape, dtype, memory)


def floats_at(address):
    if address not in _live:
        raise LogicError("an illegal memory access was encountered")
    return np.frombuffer(_live[address], np.float32)


def memcpy_htod_async(address, source, stream):
    Context.require()
    if not source.flags.c_contiguous:
        raise ValueError("ndarray is not contiguous")
    copied = np.frombuffer(source.tobytes(), np.float32)
    stream.put(lambda: np.copyto(floats_at(address), copied))


def memcpy_dtoh(destination, address):
    Context.require()
    destination.flat = floats_at(address)


class Module:
    def __init__(self, code):
        with tempfile.NamedTemporaryFile(suffix=".so") as file:
            file.write(code)
            file.flush()
            try:
                self._library = ctypes.CDLL(file.name)
            except OSError:
                raise LogicError("cuModuleLoadDataEx failed: invalid image") from None

    def get_function(self, name):
        def launch(*arguments, block, grid, stream):
            Context.require()
            if not all(isinstance(one, np.generic | np.ndarray) for one in arguments):
                raise TypeError("invalid type on parameter")
            packed = b"".join(one.tobytes() for one in arguments)  # arrays too go by value
            if len(packed) != self._library[f"{name}_argument_size"]() or np.prod(block) > 1024:
                raise LogicError("cuLaunchKernel failed: too many resources requested for launch")
            run = self._library[f"{name}_launch"]
            shape = (ctypes.c_uint * 4)(*grid, *block[:2])
            stream.put(lambda: run(packed, shape))

        return launch


def module_from_buffer(code):
    Context.require()
    return Module(code)
