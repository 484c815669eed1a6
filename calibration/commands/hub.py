"""`endoscore hub`."""

from __future__ import annotations

import os
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.console import emit, say, show_table
from endoscore.edge.commands.options import AsJson
from endoscore.errors import EndoscoreError, InputError

if TYPE_CHECKING:
    from endoscore.calibration.hub.store import HubStore

app = typer.Typer()
hub = typer.Typer(help="Pool clinics' corrections, and serve releases.", no_args_is_help=True)
app.add_typer(hub, name="hub")

Data = Annotated[Path, typer.Option("--data", metavar="DIR", help="The hub's data folder.")]


def _hub_store(data: Path) -> HubStore:
    from endoscore.calibration.hub.store import HubStore

    os.umask(0o077)
    return HubStore(data)


@hub.command()
def serve(
    data: Data,
    address: Annotated[str, typer.Option(help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535)] = 8472,
) -> None:
    """Take contributions from enrolled boxes, and serve them releases, over TLS."""
    from endoscore.calibration.hub.service import serve

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(_hub_store(data).data, address, port)


@hub.command()
def enrol(
    key: Annotated[Path, typer.Argument(metavar="BOX.pub")],
    site: Annotated[str, typer.Option(metavar="NAME")],
    data: Data,
) -> None:
    """Let in the box whose `endoscore share identity` wrote this key."""
    from endoscore.engines.signing import fingerprint, read_public

    _hub_store(data).enrol(public := read_public(key), site)
    say(f"Enrolled the box {fingerprint(public)} for {site}.")


@hub.command("import")
def take(files: list[Path], data: Data) -> None:
    """Take contributions that came on a USB stick."""
    failed = False
    for path in files:
        try:
            with path.open("rb") as file:
                say(f"{path}: {_hub_store(data).take(file)} new pictures.")
        except (EndoscoreError, OSError) as error:
            say(f"{path}: {getattr(error, 'strerror', None) or error}")
            failed = True
    raise typer.Exit(int(failed))


@hub.command("list")
def list_sites(data: Data, as_json: AsJson = False) -> None:
    """List the sites, and how much each has given."""
    sites = _hub_store(data).sites()
    if as_json:
        for site in sites:
            emit(dict(site))
    else:
        show_table(("site", "boxes", "patients", "pictures"), (map(str, site) for site in sites))


@hub.command()
def withdraw(
    data: Data,
    site: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    patient: Annotated[str | None, typer.Option(metavar="PSEUDONYM")] = None,
) -> None:
    """Delete a site's data and unenrol its boxes, or delete one patient's for good."""
    if site and not patient:
        cases = _hub_store(data).withdraw_site(site)
    elif patient and not site and re.fullmatch("[0-9a-f]{24}", patient.lower()):
        cases = _hub_store(data).withdraw_patient(patient.lower())
    else:
        raise InputError("give either --site, or --patient with what `share withdraw` printed.")
    say(f"Deleted {cases} cases. Data sets that were written before still hold them.")


@hub.command()
def dataset(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new folder to write.")],
    scale: Annotated[str, typer.Option(metavar="NAME")] = "Mayo",
) -> None:
    """Write what the hub holds as a data set for `train` or `refine`."""
    say(f"Wrote {_hub_store(data).write_dataset(out, scale)} pictures to {out}.")


@hub.command()
def publish(file: Path, data: Data) -> None:
    """Offer a package to the boxes."""
    from endoscore.engines.package import Package

    Package.open(file, None)  # for its limit on size, before all of the file is read
    package = _hub_store(data).publish(file.read_bytes())
    say(f"Published {package.manifest.program} engine {package.id}, version {package.version}.")
