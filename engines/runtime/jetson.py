"""What a Jetson says about itself."""

from pathlib import Path

RELEASE_FILE = Path("/etc/nv_tegra_release")
BOARD_FILE = Path("/proc/device-tree/model")


def is_jetson() -> bool:
    return RELEASE_FILE.exists()


def describe() -> str:
    """Return the board and its Jetson Linux release, or nothing on another computer."""
    texts = [
        path.read_text() for path in (BOARD_FILE, RELEASE_FILE) if is_jetson() and path.exists()
    ]
    return ", ".join(text.partition("\n")[0].strip("\0# ") for text in texts)
