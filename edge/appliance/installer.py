"""Install and roll back engines. Only the switch changes what runs, and that is one rename."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal

import numpy as np

from endoscore.console import say
from endoscore.disk import locked
from endoscore.edge.live import locks
from endoscore.edge.live.engine import uses_tensorrt
from endoscore.edge.live.shared import Shared
from endoscore.edge.programs.registry import checked, open_bundle, program_class
from endoscore.edge.settings import read_settings
from endoscore.edge.store.history import engines_of_open_cases
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import GPU_MODEL, Bundle
from endoscore.engines.package import Package
from endoscore.engines.runtime.cuda import open_gpu
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.engines.runtime.plans import OnProgress, Plans, remove_other_plans
from endoscore.engines.slots import THE_STARTER, Installed, Slots
from endoscore.engines.trust import trusted_keys
from endoscore.errors import BoxError, BundleError, EngineError

Step = Literal["verify", "unpack", "self-test", "switch", "confirm", "tidy"]
STEPS: dict[Step, str] = {
    "verify": "Checking the signature",
    "unpack": "Unpacking",
    "self-test": "Building the engine, and reproducing its reference outputs",
    "switch": "Switching",
    "confirm": "Checking that it starts",
    "tidy": "Tidying up",
}
START_WITHIN_S = 30


def build_plan(data: Path, bundle: Bundle, on_progress: OnProgress) -> Path:
    with open_gpu() as gpu:
        plans = Plans(data, gpu)
        if plans.load(bundle) is None:
            say(f"Building engine {bundle.id} for {gpu.name}. This takes some minutes.")
            plans.build(bundle, on_progress)
        return plans.path(bundle)


@contextmanager
def between_procedures(store: Store) -> Iterator[None]:
    """Wait for the procedure to end. While the store's lock is held, none can start."""
    told = False
    while True:
        with store.transaction():
            locks.close_abandoned(store)
            if not store.unfinished():
                yield
                return
        if not told:
            say("Waiting for the procedure to end ...")
        told = True
        time.sleep(0.2)


@contextmanager
def _only_installer(data: Path) -> Iterator[tuple[Slots, Store]]:
    slots = Slots(data)
    busy = BoxError(f"{data}: another engine is being installed. Wait for it.")
    with locked(slots.folder / "install.lock", busy), closing(Store(data)) as store:
        yield slots, store


def _self_test(data: Path, bundle: Bundle, on_progress: OnProgress) -> None:
    manifest = bundle.manifest
    counts = [np.shape(output)[-1] for output in OnnxRunner.open(bundle).run()]
    if counts[-len(manifest.logit_counts) :] != manifest.logit_counts:
        raise BundleError("the model does not give what its manifest describes. Train it again.")
    if manifest.LIVE and uses_tensorrt(read_settings(data).engine):
        build_plan(data, bundle, on_progress)


def _await_start(data: Path, slots: Slots, engine: Installed, identity: str) -> None:
    """A box that is not running, or that runs another program, has nothing to confirm."""
    deadline = time.monotonic() + START_WITHIN_S
    while (
        locks.is_running(data, ("scorer",)) and read_settings(data).engine.program == engine.program
    ):
        status = Shared.open(data).status
        if engine not in slots.of():
            raise EngineError(slots.state().notice)
        if status.engine == identity or status.pinned or status.state == "recording":
            return
        if time.monotonic() > deadline:
            raise BoxError("it is installed, but the scorer has not started it. Run the doctor.")
        time.sleep(0.05)


def install(
    data: Path,
    file: Path,
    actor: str,
    on_step: Callable[[Step], None],
    on_progress: OnProgress = lambda *_: None,
    allow_older: bool = False,
) -> Installed:
    on_step("verify")
    if not (keys := trusted_keys(data)):
        raise BoxError(f"{data}: no key is trusted. Add one with `endoscore engine trust KEY.pub`.")
    package = Package.open(file, keys)
    engine = Installed(program=package.manifest.program, id=package.id, version=package.version)
    if program_class(engine.program).MANIFEST.LIVE and read_settings(data).engine.bundle:
        raise BoxError(
            f"{data}: engine.bundle in settings.toml would override it. Remove that key."
        )
    with _only_installer(data) as (slots, store):
        active = next(iter(slots.of(engine.program)), THE_STARTER)
        if engine.version < active.version and not allow_older:
            raise BundleError(
                f"{file}: version {engine.version} is older than the active {active.version}. "
                "If that is meant, add --allow-older."
            )
        try:
            on_step("unpack")
            bundle = open_bundle(slots.put(engine.id, package.files))
            with between_procedures(store):  # a build would take the GPU from it
                pass
            on_step("self-test")
            _self_test(data, bundle, on_progress)
            on_step("switch")
            with between_procedures(store):
                slots.switch(engine)
                store.audit(actor, f"installed engine {engine.id}, version {engine.version}")
            on_step("confirm")
            _await_start(data, slots, engine, engine.id)
            on_step("tidy")
        finally:
            slots.tidy(engines_of_open_cases(store))
            remove_other_plans(data, [slots.path(engine) / GPU_MODEL for engine in slots.of()])
    return engine


def roll_back(data: Path, program: str | None, actor: str, to: str | None = None) -> Bundle:
    """Go back one engine: by default, for the program that was installed last."""
    with _only_installer(data) as (slots, store):
        engines = slots.of(program or slots.of()[0].program)
        if len(engines) < 2:
            raise BoxError(f"{data}: there is no earlier engine to go back to.")
        if to not in (None, engines[1].id):
            raise BoxError(f"the engine before is now {engines[1].id}. Look at the list again.")
        previous = checked(slots.open(engines[1]))
        _self_test(data, previous, lambda *_: None)
        with between_procedures(store):
            slots.drop(engines[:1])
            store.audit(actor, f"rolled back from engine {engines[0].id} to {previous.id}")
        _await_start(data, slots, engines[1], previous.id)
    return previous
