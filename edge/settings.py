"""The box's one settings file: `settings.toml` in its data folder."""

from functools import lru_cache
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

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

from endoscore.disk import write_whole
from endoscore.edge.programs.codes import PROJECT_SYSTEM
from endoscore.edge.programs.registry import video_program_names
from endoscore.engines.shipped import STARTER_PROGRAM
from endoscore.errors import SettingsError, explain
from endoscore.schema import Record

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
    *range(35, 39),
    40,
)

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Keyboard = Literal[
    "arabic", "brazilian", "czech", "english", "french", "german", "greek", "hebrew", "hungarian",
    "italian", "norwegian", "polish", "russian", "spanish", "swedish", "turkish", "ukrainian",
]  # fmt: skip
Corner = Literal["bottom-left", "bottom-right", "top-left", "top-right"]


def _known_output(output: str) -> str:
    word = output.strip().lower()
    if word not in ("monitor", "window", "none") and not output.lower().endswith(".mkv"):
        raise ValueError("give monitor, window, none or a .mkv file")
    return output if word.endswith(".mkv") else word


def _encrypted(url: str) -> str:
    parts = urlsplit(url)
    is_local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    if not (parts.hostname and (parts.scheme == "https" or is_local)) or parts.username:
        raise ValueError("give an https:// address, with no user or password in it")
    return url


def _runs_on_video(name: str) -> str:
    if name != STARTER_PROGRAM and name not in (names := video_program_names()):
        raise ValueError(f"give {' or '.join(names)}")
    return name


Url = Annotated[str, AfterValidator(_encrypted)]
Title = Annotated[str, Field(pattern=r"^[!-\[\]-~][ -\[\]-~]{0,15}$")]  # a DICOM AE title


class Capture(Record):
    """`[capture]`: where the picture comes from."""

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
    """`[display]`: where the picture and its badge go."""

    output: Annotated[str, AfterValidator(_known_output)] = "monitor"
    corner: Annotated[Corner, AnyCase] = "bottom-left"
    loop_through: bool = False
    card: Path | None = None

    @property
    def is_watched(self) -> bool:
        return self.output in ("monitor", "window")

    @property
    def is_file(self) -> bool:
        return self.output.lower().endswith(".mkv")


class Engine(Record):
    """`[engine]`: which model runs, and on what."""

    runtime: Annotated[Literal["auto", "tensorrt", "cpu"], AnyCase] = "auto"
    program: Annotated[str, AnyCase, AfterValidator(_runs_on_video)] = STARTER_PROGRAM
    bundle: Path | None = None


class Button(Record):
    """`[button]`: the button, its light and the pedal."""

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
    """`[kiosk]`: a touchscreen that is attached to the box."""

    card: Path | None = None
    browser: tuple[str, ...] = ()  # in place of the box's own window


class Web(Record):
    """`[web]`: where the pages are served."""

    port: int = Field(default=8470, ge=0, le=65535)
    tablet_port: int = Field(default=8471, ge=0, le=65535)
    tablet_address: IPvAnyAddress = IPv4Address("0.0.0.0")  # used only once a tablet is paired
    usb: Path = Path("/media")


class Clinic(Record):
    """`[clinic]`: how cases start, end and are kept."""

    blinded: bool = False
    end_after_s: float = Field(default=180, ge=1, le=1800)
    new_case_after_s: float = Field(default=60, ge=1, le=1800)
    keep_days: PositiveInt | None = None
    keyboard: Annotated[Keyboard, AnyCase] = "english"
    lock_after_s: float = Field(default=600, ge=1, le=43_200)


DICOM_PORT = 104
DICOM_TLS_PORT = 2762


class Peer(Record):
    """A DICOM server."""

    host: str | None = None
    port: int | None = Field(default=None, ge=1, le=65535)
    title: Title = "ANY-SCP"
    our_title: Title = "ENDOSCORE"
    tls: bool = True
    ca: Path | None = None
    certificate: Path | None = None

    @property
    def ports(self) -> tuple[int, ...]:
        """Return the ports to try, in turn. A file from 0.2.0 with no port meant TLS on 104."""
        if self.port:
            return (self.port,)
        return (DICOM_TLS_PORT, DICOM_PORT) if self.tls else (DICOM_PORT,)


class Worklist(Peer):
    """`[worklist]`: the DICOM server that has today's patients."""

    modality: str = Field(default="ES", pattern="^[A-Z]{0,16}$")
    station: Title | None = None
    character_set: str = Field(default="ISO_IR 100", pattern="^(ISO_IR [0-9]{2,3}|GB18030|GBK)$")


class Fhir(Record):
    """`[fhir]`: the FHIR server that signed reports go to."""

    url: Url | None = None
    ca: Path | None = None
    token: Path | None = None
    token_url: Url | None = None
    client_id: str | None = None
    client_secret: Path | None = None
    scope: str | None = None
    patient_system: str | None = None

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> "Fhir":
        client = (self.token_url, self.client_id, self.client_secret)
        if any(client) and (self.token or not all(client)):
            raise ValueError("give either token, or all of token_url, client_id and client_secret")
        return self


class Records(Record):
    """`[records]`: what reports say, and a folder that they go to."""

    folder: Path | None = None
    institution: str = Field(default="", max_length=64)
    code_system: str = Field(default=PROJECT_SYSTEM, pattern=r"^\S+$")


class Hub(Record):
    """`[hub]`: sharing corrections, and fetching releases."""

    share: bool = False
    url: Url | None = None
    fingerprint: str | None = Field(default=None, pattern="^([0-9A-Fa-f]{2}:?){32}$")


class Backup(Record):
    """`[backup]`: whom backups are encrypted to."""

    recipient: str | None = Field(default=None, pattern="^age1[a-z0-9]{58}$")


class Settings(Record):
    """All of `settings.toml`. `docs/settings.md` explains each key."""

    capture: Capture = Capture()
    display: Display = Display()
    engine: Engine = Engine()
    button: Button = Button()
    kiosk: Kiosk = Kiosk()
    web: Web = Web()
    clinic: Clinic = Clinic()
    archive: Peer = Peer()
    worklist: Worklist = Worklist()
    fhir: Fhir = Fhir()
    records: Records = Records()
    hub: Hub = Hub()
    backup: Backup = Backup()

    @property
    def destinations(self) -> list[str]:
        """Return where a signed case is sent."""
        named = {"archive": self.archive.host, "folder": self.records.folder, "fhir": self.fhir.url}
        return [name for name, place in named.items() if place]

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
        is_named = self.display.card is not None and card == self.display.card.resolve()
        return is_named or driver == "nv_platform"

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


@lru_cache(4)  # the scorer and every page read the settings again and again
def _parsed(text: str) -> dict[str, Any]:
    sections = _in_lower_case(tomlkit.parse(text).unwrap())
    return {
        name: _in_lower_case(of) if isinstance(of, dict) else of for name, of in sections.items()
    }


def read_toml(path: Path, advice: str) -> dict[str, Any]:
    """Return a small file's tables, with their keys in lower case."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"over {MAX_BYTES} bytes")
        return _parsed(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError, TOMLKitError) as error:
        raise SettingsError(f"{path}: not valid UTF-8 TOML ({error}). {advice}") from error


def read_settings(data: Path) -> Settings:
    path = data / FILE_NAME
    advice = "See docs/settings.md."
    try:
        return Settings.model_validate(read_toml(path, advice) if path.exists() else {})
    except ValidationError as error:
        raise SettingsError(f"{path}: {explain(error)}. {advice}") from error


def change_setting(data: Path, section: str, key: str, value: object) -> None:
    """Set one key, or with None remove it, and keep the rest of the file and its comments."""
    read_settings(data).with_options(**{section: {key: value}})
    path = data / FILE_NAME
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.exists() else "")
    table = document.setdefault(
        next((written for written in document if _plain(written) == section), section), {}
    )
    for spelling in [written for written in table if _plain(written) == key]:
        del table[spelling]
    if value is not None:
        table[key] = value
    write_whole(path, tomlkit.dumps(document).encode())
