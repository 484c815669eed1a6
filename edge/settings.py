"""The box's one settings file: `settings.toml` in its data folder."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal

import tomlkit
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyAddress,
    PositiveInt,
    ValidationError,
    model_validator,
)
from tomlkit.exceptions import TOMLKitError

from engines.disk import write_whole
from engines.errors import SettingsError, explain
from engines.manifest import Record

FILE_NAME = "settings.toml"
MAX_BYTES = 100_000
PHANTOM, JETSON_UTILS = "phantom", "jetson-utils:"
# The header pins of Orin Nano and Orin NX that can be GPIO.
HEADER_PINS = (
    7,
    11,
    12,
    13,
    15,
    16,
    18,
    19,
    21,
    22,
    23,
    24,
    26,
    29,
    31,
    32,
    33,
    35,
    36,
    37,
    38,
    40,
)

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Corner = Literal["bottom-left", "bottom-right", "top-left", "top-right"]


def _known_output(output: str) -> str:
    word = output.strip().lower()
    if word not in ("monitor", "window", "none") and not output.lower().endswith(".mkv"):
        raise ValueError("give monitor, window, none or a .mkv file")
    return output if word.endswith(".mkv") else word


class Capture(Record):
    source: str = Field(default="/dev/video0", min_length=1)
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    mjpeg: bool = False
    edid: Path | None = None
    matrix: Annotated[Literal["auto", "bt601", "bt709", "bt2020"], AnyCase] = "auto"
    range: Annotated[Literal["auto", "limited", "full"], AnyCase] = "auto"
    scan: Annotated[Literal["auto", "progressive", "interlaced"], AnyCase] = "auto"

    @property
    def is_live(self) -> bool:
        """A live source is opened again when it fails. Any other has then ended."""
        is_device = self.source.startswith("/dev/") and not Path(self.source).is_file()
        return is_device or self.source.startswith(JETSON_UTILS)


class Display(Record):
    output: Annotated[str, AfterValidator(_known_output)] = "monitor"
    corner: Annotated[Corner, AnyCase] = "bottom-left"
    loop_through: bool = False
    card: Path = Path("/dev/dri/card0")

    @property
    def is_file(self) -> bool:
        return self.output.lower().endswith(".mkv")


class Engine(Record):
    runtime: Annotated[Literal["auto", "tensorrt", "cpu"], AnyCase] = "auto"
    bundle: Path | None = None


class Button(Record):
    pin: int | None = None
    led_pin: int | None = None
    pedal: Path | None = None

    @model_validator(mode="after")
    def _pins_exist(self) -> "Button":
        pins = [pin for pin in (self.pin, self.led_pin) if pin is not None]
        if not set(pins) <= set(HEADER_PINS) or len(set(pins)) < len(pins):
            raise ValueError(f"pins must differ, and be among {' '.join(map(str, HEADER_PINS))}")
        return self


class Kiosk(Record):
    card: Path | None = None
    # Ubuntu's Chromium is a snap, which cannot start in the kiosk's sandbox.
    browser: tuple[str, ...] = Field(
        default=("dbus-run-session", "epiphany", "--private-instance"), min_length=1
    )


class Web(Record):
    port: int = Field(default=8470, ge=0, le=65535)
    tablet_port: int = Field(default=8471, ge=0, le=65535)
    tablet_address: IPvAnyAddress = IPv4Address("0.0.0.0")  # used only once a tablet is paired


class Clinic(Record):
    blinded: bool = False
    end_after_s: float = Field(default=180, ge=1, le=1800)
    new_case_after_s: float = Field(default=60, ge=1, le=1800)
    keep_days: PositiveInt | None = None


class Settings(Record):
    capture: Capture = Capture()
    display: Display = Display()
    engine: Engine = Engine()
    button: Button = Button()
    kiosk: Kiosk = Kiosk()
    web: Web = Web()
    clinic: Clinic = Clinic()

    @model_validator(mode="after")
    def _kiosk_leaves_the_monitor_alone(self) -> "Settings":
        if self.kiosk_has_the_output and not self.display.loop_through:
            raise ValueError(
                "kiosk.card is the clinical monitor's output: give the kiosk a second one, or "
                "put the monitor on the card's loop-through and set display.loop_through"
            )
        return self

    @property
    def kiosk_has_the_output(self) -> bool:
        if self.kiosk.card is None:
            return False
        card = self.kiosk.card.resolve()
        # Cards are numbered as they load, so a Jetson's own is also known by its driver.
        driver = Path("/sys/class/drm", card.name, "device/driver").resolve().name
        return card == self.display.card.resolve() or driver == "nv_platform"

    def with_options(self, **sections: dict[str, Any]) -> "Settings":
        """Return these settings with what was given on the command line laid over them."""
        merged = self.model_dump()
        for name, options in sections.items():
            merged[name] |= {key: value for key, value in options.items() if value is not None}
        try:
            return Settings.model_validate(merged)
        except ValidationError as error:
            raise SettingsError(f"bad option ({explain(error)}). See --help.") from error


def _plain(key: str) -> str:
    return key.lower().replace("-", "_")


def _in_lower_case(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {_plain(key): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("a key is given twice")
    return lowered


def read_settings(data: Path) -> Settings:
    path = data / FILE_NAME
    if not path.exists():
        return Settings()
    advice = "See docs/settings.md."
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"over {MAX_BYTES} bytes")
        sections = _in_lower_case(tomlkit.parse(path.read_text(encoding="utf-8-sig")).unwrap())
        return Settings.model_validate(
            {
                name: _in_lower_case(of) if isinstance(of, dict) else of
                for name, of in sections.items()
            }
        )
    except ValidationError as error:
        raise SettingsError(f"{path}: {explain(error)}. {advice}") from error
    except (ValueError, RecursionError, TOMLKitError) as error:
        raise SettingsError(f"{path}: not valid UTF-8 TOML ({error}). {advice}") from error


def change_setting(data: Path, section: str, key: str, value: object) -> None:
    """Set one key, or with None remove it, and keep the rest of the file and its comments."""
    read_settings(data).with_options(**{section: {key: value}})
    path = data / FILE_NAME
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    table = document.setdefault(
        next((one for one in document if _plain(one) == section), section), {}
    )
    for spelling in [one for one in table if _plain(one) == key]:
        del table[spelling]
    if value is not None:
        table[key] = value
    write_whole(path, tomlkit.dumps(document).encode())
