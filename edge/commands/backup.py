"""`endoscore backup`, `backup-key` and `restore`."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from endoscore.console import say
from endoscore.edge.commands.options import BackupKey, DataFolder, open_store, user
from endoscore.errors import InputError, SettingsError

app = typer.Typer()


@app.command()
def backup_key(
    data: DataFolder, out: Annotated[Path, typer.Option(metavar="KEY", help="Off the box.")]
) -> None:
    """Make the key that opens this box's backups. The box keeps only its public half."""
    from endoscore.edge.settings import change_setting
    from endoscore.edge.store.encryption import make_key

    if data.resolve() in out.resolve().parents:
        raise InputError(f"{out}: it would be lost with the box. Name a file on a stick.")
    with closing(open_store(data)) as store:
        change_setting(data, "backup", "recipient", make_key(out))
        store.audit(user(), "made a key for backups")
    say(f"Wrote {out}. Keep it apart from the backups: without it, none can be restored.")


@app.command()
def backup(
    data: DataFolder,
    out: Annotated[Path, typer.Option(metavar="FILE.age")],
    unencrypted: Annotated[
        bool, typer.Option("--unencrypted", help="A plain zip, with every name in the clear.")
    ] = False,
) -> None:
    """Copy every case, the audit and the settings to one encrypted file."""
    from endoscore.edge.settings import read_settings
    from endoscore.edge.store.backup import back_up

    recipient = None if unencrypted else read_settings(data).backup.recipient
    with closing(open_store(data)) as store:
        if not (recipient or unencrypted):
            raise SettingsError(
                f"{data}: there is no key to encrypt to. Make one with `endoscore backup-key`."
            )
        say(f"Wrote {back_up(store, out, user(), recipient)} cases to {out}.")


@app.command()
def restore(file: Path, data: DataFolder, key: BackupKey = None) -> None:
    """Put a backup into a data folder that has no cases, while its box is stopped."""
    from endoscore.edge.live import locks
    from endoscore.edge.store.backup import restore

    os.umask(0o077)
    with locks.hold(data, "scorer"):
        restore(file, data, user(), key)
    say(f"Restored {file} to {data}. It has no PINs, tablets, engines or keys.")
    say("On a new box, run `endoscore pair`, enrol the clinicians and install your engine.")
