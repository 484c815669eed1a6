"""`endoscore web` and `pair`."""

import os
import socket
import sys
from contextlib import closing
from typing import Annotated

import typer

from endoscore.console import say
from endoscore.edge.commands.options import DataFolder, Port
from endoscore.edge.commands.service import service_settings

app = typer.Typer()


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
        if sys.stdin.isatty():
            question = "The engineer's PIN" + (
                " (or nothing, to keep it)" if access.has_pin else ""
            )
            pin = typer.prompt(question, "", True, True, show_default=False, err=True)
        else:
            pin = sys.stdin.readline().strip()
        if pin or not access.has_pin:
            access.set_pin(pin)
            store.audit("engineer", "set the PIN")
            say("The PIN is set.")
    if tablet:
        code, fingerprint = access.start_pairing()
        print(f"On the tablet, open https://{socket.gethostname()}.local:{port}/ or its address.")
        print(f"Accept its certificate only if the SHA-256 fingerprint is\n  {fingerprint}")
        print(f"Then enter this code within {CODE_LASTS_S // 60} minutes: {code}")
