"""NVIDIA's real libraries, which `./build.sh test` puts each in a folder of its own."""

import os
import sys
from pathlib import Path

import pytest


def installed(name):
    folder = Path(sys.prefix, "nvidia", name)
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"./build.sh test installs {name}")
    return folder
