"""Read what a model is refined or compared on: a box's corrections, or a data set."""

from contextlib import closing
from pathlib import Path

from endoscore.calibration.data.datasets import Example, read_dataset
from endoscore.edge.commands.options import user
from endoscore.edge.live.engine import active_bundle
from endoscore.edge.media.inputs import is_still
from endoscore.edge.programs.colitis.manifest import ColitisManifest
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.settings import read_settings
from endoscore.edge.sharing.annotations import export_annotations
from endoscore.edge.store.backup import is_backup, restore
from endoscore.edge.store.database import FILE_NAME
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import Bundle
from endoscore.errors import InputError


def read_stills(path: Path, scale: Scale) -> list[Example]:

    examples = read_dataset(path, scale)
    if video := next((example.path for example in examples if not is_still(example.path)), None):
        raise InputError(f"{video}: this takes stills. Recordings are for `evaluate`.")
    return examples


def read_clinic(
    source: Path, model: Path | None, scratch: Path, key: Path | None
) -> tuple[Bundle, list[Example]]:
    """Return the current model, and the annotations in a box's folder, its backup or a data set."""

    if was_backup := is_backup(source):
        restore(source, source := scratch / "restored", user(), key)
    if not (source / FILE_NAME).exists():
        bundle = Bundle.open(model)
        return bundle, read_stills(source, bundle.manifest_of(ColitisManifest).scale)
    engine = (
        read_settings(source).with_options(engine={"bundle": model, "program": "colitis"}).engine
    )
    bundle = active_bundle(source, engine)
    scale = bundle.manifest_of(ColitisManifest).scale
    with closing(Store(source)) as store:
        latest = next(
            (
                procedure
                for procedure in store.newest_first()
                if procedure.program.name == "colitis"
            ),
            None,
        )
        if was_backup and not model and latest and latest.engine != bundle.id:
            raise InputError(f"that box ran engine {latest.engine}. Name its bundle with --model.")
        count = export_annotations(store, "colitis", scratch / "annotations", scale)
        store.audit(user(), "refined a model on the corrections")
    return bundle, read_stills(scratch / "annotations", scale) if count else []
