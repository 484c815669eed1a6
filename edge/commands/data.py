"""Commands for a box's stored data."""

import getpass
import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from edge.commands.box import open_store
from engines.console import AsJson, DataFolder, emit, say, show_table

app = typer.Typer()


@app.command()
def backup(data: DataFolder, out: Annotated[Path, typer.Option(metavar="FILE.zip")]) -> None:
    """Copy every case, the audit and the settings to one file. It holds patients' names."""
    from edge.store.upkeep import back_up

    with closing(open_store(data)) as store:
        say(f"Wrote {back_up(store, out, getpass.getuser())} cases to {out}.")


@app.command()
def restore(file: Path, data: DataFolder) -> None:
    """Put a backup into a data folder that has no cases, while its box is stopped."""
    from edge.live import locks
    from edge.store.upkeep import restore

    os.umask(0o077)
    with locks.hold(data, "scorer"):
        restore(file, data, getpass.getuser())
    say(f"Restored {file} to {data}. Set the PIN, and pair any tablet, with `endoscore pair`.")


@app.command()
def audit(data: DataFolder, as_json: AsJson = False) -> None:
    """List who viewed, changed, signed, exported or deleted what."""
    with closing(open_store(data)) as store:
        rows = store.rows("SELECT at, actor, action, procedure FROM audit ORDER BY id")
    if as_json:
        for row in rows:
            emit(dict(row))
    else:
        show_table(
            ("when", "who", "what", "case"), ([str(one or "") for one in row] for row in rows)
        )
