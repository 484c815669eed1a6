"""Put header pins in GPIO mode, at each boot. From JetPack 6 the driver no longer does."""

import subprocess
from importlib import import_module

from endoscore.edge.settings import Button
from endoscore.errors import DeviceError

# Bits of a pad's control register.
PULL = 0b11 << 2
TRISTATE = 1 << 4
INPUT = 1 << 6
SPECIAL_FUNCTION = 1 << 10


def _devmem(address: int, *write: str) -> str:
    command = ["busybox", "devmem", hex(address), *write]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def set_pinmux(button: Button) -> None:
    for pin, direction in ((button.pin, INPUT | TRISTATE), (button.led_pin, 0)):
        if pin is None:
            continue
        try:
            pins, lookup = (
                import_module(f"Jetson.GPIO.{name}")
                for name in ("gpio_pin_data", "gpio_pinmux_lookup")
            )
            address = lookup.lookup_mux_register(pin, pins.jetson_gpio_data[pins.get_model()][0])
            kept = int(_devmem(address), 16) & ~(PULL | TRISTATE | INPUT | SPECIAL_FUNCTION)
            _devmem(address, "w", hex(kept | direction))
        except Exception as error:  # Jetson.GPIO raises a plain Exception
            raise DeviceError(
                f"cannot set the pinmux of pin {pin} ({error}). Run as root."
            ) from error
