"""`endoscore engine`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from endoscore.console import emit, progress_bar, say, show_table
from endoscore.edge.commands.options import (
    AsJson,
    DataFolder,
    ModelOption,
    ProgramName,
    open_store,
    user,
)
from endoscore.edge.programs.registry import open_bundle, program_class
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.engines.runtime.plans import OnProgress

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
    from endoscore.engines.signing import fingerprint, make_key_files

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
    from endoscore.disk import write_whole
    from endoscore.engines import package
    from endoscore.engines.runtime.onnx_runner import OnnxRunner
    from endoscore.engines.signing import read_private

    if out.exists():
        raise InputError(f"{out}: already exists. Name a new file.")
    signer = read_private(key)
    opened = open_bundle(bundle)
    version = version or package.version_now()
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
    from endoscore.engines import trust as keys
    from endoscore.engines.signing import fingerprint, read_public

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
    """Check a package, self-test its engine, and switch to it between procedures."""
    from endoscore.edge.appliance import installer
    from endoscore.edge.settings import read_settings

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
        program_class(done.program).MANIFEST.LIVE
        and read_settings(data).engine.program != done.program
    ):
        say(f'To run it on the video, set engine.program = "{done.program}".')


@engine.command("list")
def list_engines(data: DataFolder, as_json: AsJson = False) -> None:
    """List the engines: each program's active one, and those to go back to."""
    from endoscore.engines.bundle import Bundle
    from endoscore.engines.slots import THE_STARTER, Slots

    slots = Slots(data)
    installed = slots.of()  # read once, because an installer may switch at any moment
    active = {engine.program: engine for engine in reversed(installed)}
    rows = [
        {
            **engine.model_dump(),
            "id": Bundle.open().id if engine == THE_STARTER else engine.id,
            "active": engine == active[engine.program],
            "path": str(slots.path(engine).absolute()),
        }
        for engine in installed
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
    program: ProgramName = None,
    to: Annotated[str | None, typer.Option(metavar="ID", help="Only if it is this one.")] = None,
) -> None:
    """Go back to the engine before: by default, of the program that was installed last."""
    from endoscore.edge.appliance.installer import roll_back

    open_store(data).close()
    say(f"Went back to engine {roll_back(data, program, user(), to).id}.")


@engine.command()
def fetch(data: DataFolder) -> None:
    """Fetch the hub's newest releases. Nothing is installed until the engineer approves it."""
    from endoscore.edge.sharing.hub_client import fetch_releases

    fetched = fetch_releases(data)
    for path in fetched:
        say(f"Fetched a release. To approve it: endoscore engine install {path} --data {data}")
    if not fetched:
        say("The hub has nothing newer.")


@engine.command()
def build(data: DataFolder, model: ModelOption = None) -> None:
    """Build the TensorRT plan, and check it against the bundle's reference outputs."""
    from endoscore.edge.appliance.installer import build_plan
    from endoscore.edge.live.engine import active_bundle
    from endoscore.edge.settings import read_settings

    bundle = active_bundle(data, read_settings(data).with_options(engine={"bundle": model}).engine)
    with _building() as on_progress:
        plan = build_plan(data, bundle, on_progress)
    say(f"Engine {bundle.id} reproduces its reference outputs: {plan}")
