"""Commands on a box with one procedure and with 10,000, and exporting an hour's case.

python -m benchmarks.records
"""

import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.review import fill
from benchmarks.timing import in_turns
from endoscore.edge.programs.findings import Edit
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.records.files import files_of
from endoscore.edge.review.case import Case
from endoscore.edge.settings import Settings
from endoscore.edge.store.procedures import Store
from tests.cases import store_procedure
from tests.forms import client_of
from tests.support import ENDOSCORE

PAGES = ("/", "/now", "/history", "/outbox", "/agreement", "/patient", "/clinician")


def measure(store: Store, procedure: int) -> None:
    case = Case(store, procedure, "Dr Test")
    for key_frame in case.assess().key_frames[:6]:
        case.edit(Edit("journal", 1, key_frame.picture.time))
    case.sign(2, case.version())
    [whole] = in_turns(
        lambda: files_of(store, case, ["pdf", "dicom", "fhir"], Settings()), rounds=3
    )
    print(f"  all three formats, on a running box: {whole:.0f} ms")
    out = store.data / "out"
    commands = [
        ["export", str(procedure), "--format", form, "--out", out]
        for form in ("pdf", "dicom", "fhir")
    ]
    commands += [
        ["procedures", "--json"],
        ["procedures"],
        ["procedures", "--csv", out / "a.csv"],
        ["audit"],
        ["engine", "list"],
    ]
    for words in commands:
        command = [*ENDOSCORE, *words, "--data", store.data]
        [took] = in_turns(
            lambda it=command: subprocess.run(it, capture_output=True, check=True), rounds=1
        )
        print(f"  {' '.join(map(str, words[:4])).replace(str(out), '')}: {took:.0f} ms")
    client = client_of(store.data)
    for page in (*PAGES, f"/cases/{procedure}"):
        print(f"  {page}: {in_turns(lambda it=page: client.get(it), rounds=5)[0]:.0f} ms")


def main() -> None:
    for title, make in (
        ("one procedure of 70 s", store_procedure),
        ("10,000, and one of an hour", fill),
    ):
        with TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
            print(title)
            measure(store, make(store, open_bundle()))


if __name__ == "__main__":
    main()
