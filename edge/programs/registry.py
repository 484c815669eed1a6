"""Find programs by their folders, and import each only when it is used."""

from __future__ import annotations

import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from endoscore.edge import programs
from endoscore.errors import BundleError

if TYPE_CHECKING:
    from endoscore.edge.programs.interface import Program, StillProgram, VideoProgram
    from endoscore.engines.bundle import Bundle


def program_names() -> list[str]:
    return sorted(module.name for module in iter_modules(programs.__path__) if module.ispkg)


def program_class(name: str) -> type[Program[Any]]:
    if name not in (names := program_names()):
        raise BundleError(
            f"there is no program {name!r}, only {', '.join(names)}. Upgrade endoscore."
        )
    return import_module(f"{programs.__name__}.{name}.program").PROGRAM


def video_program_names() -> list[str]:
    return [name for name in program_names() if program_class(name).MANIFEST.LIVE]


def program_of(bundle: Bundle) -> Program[Any]:
    kind = program_class(bundle.manifest.program)
    return kind(bundle.manifest_of(kind.MANIFEST))


def video_program_of(bundle: Bundle) -> VideoProgram[Any]:
    from endoscore.edge.programs.interface import VideoProgram

    if not isinstance(program := program_of(bundle), VideoProgram):
        raise BundleError(f"{bundle.path}: a {program.name} bundle does not run on video.")
    return program


def still_program_of(bundle: Bundle) -> StillProgram[Any]:
    from endoscore.edge.programs.interface import StillProgram

    if not isinstance(program := program_of(bundle), StillProgram):
        raise BundleError(f"{bundle.path}: a {program.name} case is recorded with `endoscore run`.")
    return program


def stored_program(manifest: str) -> Program[Any]:
    """Return the program of a case, from the manifest that was stored with it."""
    kind = program_class(json.loads(manifest)["program"])
    return kind(kind.MANIFEST.model_validate_json(manifest))


def checked(bundle: Bundle) -> Bundle:
    """Return the bundle with all of its manifest read, by the program that it names."""
    return replace(bundle, manifest=program_of(bundle).manifest)


def open_bundle(path: Path | None = None) -> Bundle:
    from endoscore.engines.bundle import Bundle

    return checked(Bundle.open(path))
