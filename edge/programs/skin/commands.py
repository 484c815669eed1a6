"""`endoscore index`."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from endoscore.console import emit
from endoscore.errors import InputError

app = typer.Typer()

MAX_INDEX_BYTES = 100_000


class IndexName(str, Enum):
    """The indices that can be computed."""

    scorad = "scorad"
    pasi = "pasi"
    easi = "easi"
    salt = "salt"


@app.command()
def index(
    name: Annotated[IndexName, typer.Argument(case_sensitive=False)],
    file: Annotated[Path, typer.Argument(help="JSON with the signs, areas and symptoms.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Compute a severity index of the skin."""
    from endoscore.edge.programs.skin import indices

    def once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(dict(pairs)) < len(pairs):
            raise ValueError("an item is given twice")
        return dict(pairs)

    try:
        if file.stat().st_size > MAX_INDEX_BYTES:
            raise ValueError(f"over the limit of {MAX_INDEX_BYTES} bytes")
        if not isinstance(
            given := json.loads(file.read_bytes(), object_pairs_hook=once_each), dict
        ):
            raise ValueError("it must be one object")
        result = indices.compute(name.value, once_each(list(indices.flattened(given))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: not usable JSON ({error}). See docs/programs.md.") from error
    if as_json:
        emit(result)
    elif result["total"] is not None:
        print(f"{name.value.upper()} {result['total']:g} ({result['scale']})")
    if problems := result["problems"]:
        raise InputError(f"{file}: no total: {'; '.join(map(' '.join, problems.items()))}.")
