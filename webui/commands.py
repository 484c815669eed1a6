"""`endoscore web`, `pair` and `clinician`."""

import os
import socket
import sys
from contextlib import closing
from typing import Annotated

import typer

from endoscore.console import say
from endoscore.edge.commands.options import DataFolder, Port, open_store, user
from endoscore.edge.commands.service import service_settings

app = typer.Typer()
clinician = typer.Typer(help="Say who may see cases and sign them.", no_args_is_help=True)
app.add_typer(clinician, name="clinician")


def _secret(question: str) -> str:
    """Never an argument, which other users of the machine could read."""
    if sys.stdin.isatty():
        return typer.prompt(question, "", True, True, show_default=False, err=True)
    return sys.stdin.readline().strip()


@app.command()
def web(data: DataFolder, port: Port = None) -> None:
    """Serve the touchscreen's pages. `run` and `demo` do this by themselves."""
    from endoscore.webui.server import serve

    serve(data, service_settings(data).with_options(web={"port": port}).web)


@app.command()
def pair(
    data: DataFolder,
    tablet: Annotated[bool, typer.Option(help="Make a code that pairs one tablet.")] = True,
    forget: Annotated[bool, typer.Option("--forget", help="Unpair every tablet.")] = False,
) -> None:
    """Set the engineer's PIN, and pair a tablet."""
    from endoscore.edge.settings import read_settings
    from endoscore.edge.store.procedures import Store
    from endoscore.webui.access import CODE_LASTS_S, Access

    os.umask(0o077)
    data.mkdir(parents=True, exist_ok=True)
    access = Access(data)
    port = read_settings(data).web.tablet_port
    with closing(Store(data)) as store:
        if forget:
            access.forget_tablets()
            store.audit("engineer", "unpaired every tablet")
            say("No tablet is paired now.")
            return
        or_keep = " (or nothing, to keep it)" if access.has_pin else ""
        pin = _secret(f"The engineer's PIN{or_keep}")
        if pin or not access.has_pin:
            access.set_pin(pin)
            store.audit("engineer", "set the PIN")
            say("The PIN is set.")
    if tablet:
        code, fingerprint = access.start_pairing()
        print(f"On the tablet, open https://{socket.gethostname()}.local:{port}/ or its address.")
        print(f"Accept its certificate only if the SHA-256 fingerprint is\n  {fingerprint}")
        print(f"Then enter this code within {CODE_LASTS_S // 60} minutes: {code}")


@clinician.command()
def add(
    name: Annotated[str, typer.Argument(help="As it should stand under a report.")],
    data: DataFolder,
    badge: Annotated[bool, typer.Option("--badge", help="Read a badge, not a PIN.")] = False,
) -> None:
    """Enrol a clinician, or give one a new PIN or badge."""
    from endoscore.edge.store.clinicians import Clinicians

    os.umask(0o077)
    data.mkdir(parents=True, exist_ok=True)
    kind = "badge" if badge else "pin"
    secret = _secret("Their badge" if badge else "Their PIN")
    with closing(open_store(data)) as store:
        name = Clinicians(data).enrol(name, **{kind: secret})
        store.audit(user(), f"enrolled {name}")
    say(f"Enrolled {name}.")


@clinician.command()
def remove(name: str, data: DataFolder) -> None:
    """Sign a clinician out for good. What they have signed stands."""
    from endoscore.edge.store.clinicians import Clinicians

    with closing(open_store(data)) as store:
        Clinicians(data).remove(name)
        store.audit(user(), f"removed {name}")
    say(f"Removed {name}.")


@clinician.command("list")
def list_clinicians(data: DataFolder) -> None:
    """List who is enrolled."""
    from endoscore.edge.store.clinicians import Clinicians

    open_store(data).close()
    for name in Clinicians(data).enrolled:
        print(name)
