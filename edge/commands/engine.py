"""`endoscore engine`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.commands.options import ProgramName, open_store, user
from engines.console import AsJson, DataFolder, Model, emit, progress_bar, say, show_table
from engines.errors import InputError

if TYPE_CHECKING:
    from engines.plans import OnProgress

app = typer.Typer()
engine = typer.Typer(help="Sign, install and roll back a box's engines.", no_args_is_help=True)
app.add_typer(engine, name="engine")


@contextmanager
def _building() -> Iterator[OnProgress]:
    os.nice(10)  # the cores are the picture's and the scorer's first
    with progress_bar() as bar:
        task = bar.add_task("", total=1)
        yield lambda name, done: bar.update(task, description=name, completed=done)


@engine.command()
def keygen(out: Annotated[Path, typer.Option(metavar="KEY")]) -> None:
    """Make a signing key, KEY, and the KEY.pub that boxes trust. Keep KEY off the boxes."""
    from engines.signing import fingerprint, make_key_files

    say(f"Wrote {out} and {out}.pub, with the fingerprint {fingerprint(make_key_files(out))}.")


@engine.command()
def pack(
    bundle: Path,
    key: Annotated[Path, typer.Option("--key", metavar="KEY")],
    out: Annotated[Path, typer.Option(metavar="FILE")],
    version: Annotated[
        int | None, typer.Option(min=1, max=2**53, show_default="the time, as 20270102153000")
    ] = None,
) -> None:
    """Sign a bundle into a one-file package."""
    from engines import package
    from engines.bundle import Bundle
    from engines.disk import write_whole
    from engines.onnx_runner import OnnxRunner
    from engines.signing import read_private

    if out.exists():
        raise InputError(f"{out}: already exists. Name a new file.")
    signer, opened, version = (
        read_private(key),
        Bundle.open(bundle),
        version or package.version_now(),
    )
    OnnxRunner.open(opened)  # what cannot reproduce its own outputs is not signed
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, package.pack(opened, version, signer))
    say(f"Wrote {out}: {opened.manifest.program} engine {opened.id}, version {version}.")


@engine.command()
def trust(
    key: Annotated[Path, typer.Argument(metavar="KEY.pub")],
    data: DataFolder,
    remove: Annotated[bool, typer.Option("--remove", help="Stop trusting it.")] = False,
) -> None:
    """Let a box install what this key signs."""
    from engines import trust as keys
    from engines.signing import fingerprint, read_public

    (keys.distrust if remove else keys.trust)(data, public := read_public(key))
    done = f"{'stopped trusting' if remove else 'trusted'} the key {fingerprint(public)}"
    with closing(open_store(data)) as store:
        store.audit(user(), done)
    say(f"{done.capitalize()}.")


@engine.command()
def install(
    file: Path,
    data: DataFolder,
    allow_older: Annotated[bool, typer.Option("--allow-older")] = False,
) -> None:
    """Check a package, prove its engine, and switch to it between procedures."""
    from edge import installer
    from edge.settings import read_settings

    with _building() as on_progress:
        done = installer.install(
            data,
            file,
            user(),
            lambda at: say(f"{installer.STEPS[at]} ..."),
            on_progress,
            allow_older,
        )
    say(f"Installed {done.program} engine {done.id}, version {done.version}.")
    if (
        done.program in ("colitis", "hysteroscopy")
        and read_settings(data).engine.program != done.program
    ):
        say(f'To run it on the video, set engine.program = "{done.program}".')


@engine.command("list")
def list_engines(data: DataFolder, as_json: AsJson = False) -> None:
    """List the engines: each program's active one, and those to go back to."""
    from engines.bundle import Bundle
    from engines.slots import THE_STARTER, Slots

    slots = Slots(data)
    installed = slots.of()  # read once, because an installer may switch at any moment
    active = {one.program: one for one in reversed(installed)}
    rows = [
        {
            **one.model_dump(),
            "id": Bundle.open().id if one == THE_STARTER else one.id,
            "active": one == active[one.program],
            "path": str(slots.path(one).absolute()),
        }
        for one in installed
    ]
    if notice := slots.state().notice:
        say(notice)
    if as_json:
        for row in rows:
            emit(row)
    else:
        show_table(rows[0], ([str(value) for value in row.values()] for row in rows))


@engine.command()
def rollback(
    data: DataFolder,
    program: Annotated[ProgramName | None, typer.Option(show_default="the last installed")] = None,
) -> None:
    """Go back to the engine before."""
    from edge.installer import roll_back

    open_store(data).close()
    say(f"Went back to engine {roll_back(data, program.value if program else None, user()).id}.")


@engine.command()
def fetch(data: DataFolder) -> None:
    """Fetch the hub's newest releases. Nothing is installed until the engineer approves it."""
    from edge.sharing.hub_client import fetch_releases

    fetched = fetch_releases(data)
    for path in fetched:
        say(f"Fetched a release. To approve it: endoscore engine install {path} --data {data}")
    if not fetched:
        say("The hub has nothing newer.")


@engine.command()
def build(data: DataFolder, model: Model = None) -> None:
    """Build the TensorRT plan, and check it against the bundle's reference outputs."""
    from edge.installer import build_plan
    from edge.live.engine import active_bundle
    from edge.settings import read_settings

    bundle = active_bundle(data, read_settings(data).with_options(engine={"bundle": model}).engine)
    with _building() as on_progress:
        plan = build_plan(data, bundle, on_progress)
    say(f"Engine {bundle.id} reproduces its reference outputs: {plan}")
