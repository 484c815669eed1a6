"""The signs and the indices, coded."""

from collections.abc import Iterator, Mapping

from endoscore.edge.programs.codes import Code
from endoscore.edge.programs.items import ItemResults
from endoscore.edge.programs.observations import Author, Observation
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


def observations_of(
    manifest: SkinManifest, results: ItemResults, is_signed: bool
) -> Iterator[Observation]:
    for item in results.items:
        subject = f"photograph {item.number}"
        if is_signed:
            yield from sign_observations(manifest, item.answers, "clinician", subject)
        yield from sign_observations(manifest, item.model, "model", subject)
    for name, total in results.indices.items():
        if total is not None:  # no index has a total until the clinician has typed its areas
            scale = f"0-{INDICES[name].highest}"
            yield Observation("", Code("project", name, name.upper()), "clinician", total, scale)
