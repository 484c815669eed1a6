"""`endoscore share` and `corrections`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from endoscore.console import say
from endoscore.edge.commands.options import DataFolder, ProgramName, open_store, user
from endoscore.engines.shipped import STARTER_PROGRAM
from endoscore.errors import InputError, SettingsError

app = typer.Typer()
share = typer.Typer(help="Share a box's corrections with a hub.", no_args_is_help=True)
app.add_typer(share, name="share")


def _check_opted_in(data: Path) -> None:
    from endoscore.edge.settings import read_settings
    from endoscore.edge.store.withdrawals import withdrawn_patients

    with closing(open_store(data)) as store:
        if not (read_settings(data).hub.share or withdrawn_patients(store)):
            raise SettingsError(f"{data}: this site has not opted to share. Set hub.share = true.")


@app.command()
def corrections(
    data: DataFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new folder to write.")],
    program: ProgramName = STARTER_PROGRAM,
) -> None:
    """Write the signed corrections and confirmations as a data set for `train`."""
    from endoscore.edge.sharing.annotations import export_annotations

    with closing(open_store(data)) as store:
        count = export_annotations(store, program or STARTER_PROGRAM, out)
        store.audit(user(), "exported the corrections")
    say(f"Wrote {count} pictures to {out}.")


@share.command()
def identity(data: DataFolder, out: Annotated[Path, typer.Option(metavar="BOX.pub")]) -> None:
    """Write the box's public key, for the hub to enrol."""
    from endoscore.edge.sharing.identity import box_key
    from endoscore.engines.signing import fingerprint, public_pem

    open_store(data).close()
    public = box_key(data).public_key().public_bytes_raw()
    with out.open("xb") as file:
        file.write(public_pem(public))
    say(f"Wrote {out}, with the fingerprint {fingerprint(public)}.")


@share.command()
def export(data: DataFolder, out: Annotated[Path, typer.Option(metavar="FILE")]) -> None:
    """Write everything that is shared as a signed contribution, to carry to the hub."""
    from endoscore.disk import write_whole
    from endoscore.edge.sharing.contribution import contributions

    _check_opted_in(data)
    with closing(open_store(data)) as store:
        for place, (cases, signed) in enumerate(contributions(store, unshared=False), 1):
            path = out if place == 1 else out.with_stem(f"{out.stem}-{place}")
            if path.exists():
                raise InputError(f"{path}: already exists. Name a new file.")
            write_whole(path, signed)
            say(f"Wrote {sum(len(case.annotations) for case in cases)} pictures to {path}.")
        store.audit(user(), "exported a contribution")


@share.command()
def send(data: DataFolder) -> None:
    """Send what is new to the hub now. A running box does so every hour."""
    from endoscore.edge.sharing.hub_client import send_contributions

    _check_opted_in(data)
    with closing(open_store(data)) as store:
        say(f"Sent {send_contributions(store, user())} pictures.")


@share.command()
def withdraw(patient: Annotated[str, typer.Argument(metavar="NUMBER")], data: DataFolder) -> None:
    """Never share or learn from this patient again, and have the hub delete what it has."""
    from endoscore.edge.store.withdrawals import withdraw_patient

    with closing(open_store(data)) as store:
        pseudonym, cases = withdraw_patient(store, patient, user())
    print(pseudonym)
    say(
        f"{cases} stored cases have that number. The next contribution tells the hub, "
        "or give the hub this pseudonym. Do the same on every other box that saw the patient."
    )
