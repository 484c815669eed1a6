"""GStreamer, which only the live box needs."""

import ctypes
from typing import Any

from endoscore.errors import DeviceError
from endoscore.schema import Array

ADVICE = "`./build.sh demo` installs it on Debian and Ubuntu."

try:
    import gi

    gi.require_version("Gst", "1.0")
    gi.require_version("GstVideo", "1.0")
    from gi.repository import GLib, Gst, GstVideo
except (ImportError, ValueError) as error:
    raise DeviceError(f"live video needs GStreamer and PyGObject ({error}). {ADVICE}") from error

__all__ = ["GLib", "Gst", "GstVideo", "cause_of", "copy_into", "parse"]

Gst.init(None)

# PyGObject makes each class at its first use, and two threads that race to do so spoil it for good.
for _module in (Gst, GstVideo):
    for _name in dir(_module):
        if _name[0].isupper() and not _name.isupper():
            getattr(_module, _name, None)

_extract = ctypes.CDLL("libgstreamer-1.0.so.0").gst_buffer_extract
_extract.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p, ctypes.c_size_t]
_extract.restype = ctypes.c_size_t


def copy_into(buffer: Any, destination: Array) -> None:
    """Copy natively and without the GIL. Mapping a buffer in PyGObject would copy it twice."""
    address = hash(buffer)
    _extract(address, 0, destination.ctypes.data, destination.nbytes)


def cause_of(error: Any) -> str:
    return error.parse_error()[0].message.partition("\n")[0].rstrip(".")


def parse(description: str) -> Any:
    """Build elements, and refuse a missing one or an unknown property, which differ by system."""
    try:
        return Gst.parse_launch_full(description, None, Gst.ParseFlags.FATAL_ERRORS)
    except GLib.Error as error:
        raise DeviceError(f"GStreamer lacks a part ({error.message}). {ADVICE}") from error
