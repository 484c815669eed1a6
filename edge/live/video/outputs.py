"""Find the clinical monitor among the computer's outputs, whose numbers change between boots."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from endoscore.edge.scoring.frame import Area
from endoscore.edge.settings import Settings

DRM = Path("/sys/class/drm")


class Output(NamedTuple):
    """A connector with a monitor on it."""

    name: str  # as in card1-DP-1
    bus: str  # what libdrm knows its card by
    screen: Area  # the monitor's preferred mode


def _bus_of(card: str) -> str:
    device = (DRM / card / "device").resolve()
    is_pci = (device / "subsystem").resolve().name == "pci"
    return f"pci:{device.name}" if is_pci else device.name


def _is_ours(card: str, settings: Settings) -> bool:
    if settings.display.card:
        return card == settings.display.card.resolve().name
    return not settings.kiosk.card or card != settings.kiosk.card.resolve().name


def find_output(settings: Settings) -> Output | None:
    """Return the first monitor on `display.card` or, with none set, on any card but the kiosk's."""
    for connector in sorted(DRM.glob("card*-*")):
        card = connector.name.partition("-")[0]
        with suppress(OSError):  # it was unplugged as we looked
            is_connected = (connector / "status").read_text().strip() == "connected"
            size = re.match(r"(\d+)x(\d+)", (connector / "modes").read_text())
            if is_connected and size and _is_ours(card, settings):
                return Output(connector.name, _bus_of(card), Area(0, 0, *map(int, size.groups())))
    return None
