"""The signs and the indices, coded."""

from collections.abc import Iterator, Mapping

from endoscore.edge.programs.codes import Code
from endoscore.edge.programs.observations import Author, Observation, SignedRecord
from endoscore.edge.programs.skin.indices import INDICES
from endoscore.edge.programs.skin.manifest import SkinManifest
from endoscore.edge.programs.skin.signs import code_of


def sign_observations(
    manifest: SkinManifest, answers: Mapping[str, str], by: Author, subject: str
) -> list[Observation]:
    return [
        Observation(
            subject,
            code_of(sign),
            by,
            int(answer) if sign.graded else answer,
            sign.scale if sign.graded else "",
        )
        for sign in manifest.signs
        if (answer := answers.get(sign.key))
    ]


def observations_of(manifest: SkinManifest, record: SignedRecord) -> Iterator[Observation]:
    for item in record["items"]:
        subject = f"photograph {item['number']}"
        if "grade" in record:
            yield from sign_observations(manifest, item["answers"], "clinician", subject)
        yield from sign_observations(manifest, item["model"], "model", subject)
    for name, total in record["indices"].items():
        if total is not None:
            scale = f"0-{INDICES[name].highest}"
            yield Observation(
                "", Code("project", name, name.upper()), "reviewed", float(total), scale
            )
