"""What a signed endoscopy for colitis says."""

from typing import Any

from pydantic import model_validator

from endoscore.edge.programs.observations import Results


class ColitisResults(Results):
    """The segments, the scores that are made of them, and the details of the report."""

    segments: dict[str, int | None]
    clinicians_segments: tuple[str, ...] = ()  # those whose grade is not the model's
    mmes: float | None
    uceis: int | None
    entered: dict[str, int | str | None]  # the details, the UCEIS items and the extent
    withdrawal_s: float | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_a_procedure(cls, fields: Any) -> Any:
        """Up to store format 2, every one was reported as a colonoscopy."""
        return {**fields, "entered": {"procedure": "colonoscopy", **fields["entered"]}}
