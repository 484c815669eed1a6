"""The public data sets, LIMUC and HyperKvasir."""

import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from endoscore.calibration.data.datasets import DataSet, Example, examples_in_folders
from endoscore.calibration.data.downloads import MAX_BYTES, check_sha256, download
from endoscore.calibration.programs.colitis.lookalikes import group_lookalikes
from endoscore.console import Stage
from endoscore.edge.media.inputs import find_inputs
from endoscore.edge.programs.colitis.clinical import MAYO
from endoscore.errors import InputError


def _limuc(training: Path, test: Path) -> DataSet:
    def read(folder: Path) -> list[Example]:
        examples = examples_in_folders(find_inputs(folder), folder, MAYO)
        # A few pictures are filed under two grades, and nobody knows which is right.
        filed = Counter(example.path.name for example in examples)
        return [example for example in examples if filed[example.path.name] == 1]

    tested = read(test)
    test_patients = {example.group for example in tested}
    return DataSet(
        [example for example in read(training) if example.group not in test_patients], tested
    )


HYPERKVASIR_HEALTHY = ("cecum", "retroflex-rectum")
HYPERKVASIR_FAULTS = {
    "bbps-0-1": "stool",
    "dyed-lifted-polyps": "dye",
    "dyed-resection-margins": "dye",
}


def _hyperkvasir(folder: Path) -> DataSet:
    paths = find_inputs(folder)
    graded = [path for path in paths if path.parent.name.startswith("ulcerative-colitis-grade")]
    return DataSet(
        group_lookalikes(examples_in_folders(graded, folder, MAYO)),
        # It has no grade 0, so its normal landmarks stand in.
        healthy=[
            Example(path, path.stem, 0) for path in paths if path.parent.name in HYPERKVASIR_HEALTHY
        ],
        faults=[
            Example(path, path.stem, usable=False, faults=(HYPERKVASIR_FAULTS[path.parent.name],))
            for path in paths
            if path.parent.name in HYPERKVASIR_FAULTS
        ],
    )


@dataclass(frozen=True)
class PublicSet:
    """A public data set: its terms, its archives and how to read them."""

    terms: str
    url: str  # with a place for the archive's name
    archives: tuple[str, ...]
    read: Callable[..., DataSet]  # takes a folder for each archive
    published: str = ""
    sha256: Mapping[str, str] = field(default_factory=dict)  # of each archive that has a known one


SETS = {
    "limuc": PublicSet(
        "LIMUC: Polat et al., doi:10.5281/zenodo.5827695, graded by gastroenterologists at "
        "Marmara University. CC BY 4.0: credit them in whatever you publish.",
        "https://zenodo.org/records/5827695/files/{}?download=1",
        # Its third archive repeats these two, and would leak the test set.
        ("train_and_validation_sets.zip", "test_set.zip"),
        _limuc,
        "Published quadratic weighted kappa on LIMUC, with larger networks and no gate: "
        "0.868 (Polat et al. 2022) and 0.894 (Ozdemir et al. 2025).",
    ),
    "hyperkvasir": PublicSet(
        "HyperKvasir: Borgli et al., Scientific Data 7, 283 (2020), labelled by "
        "gastroenterologists at Bærum Hospital. CC BY 4.0: credit them in whatever you publish. "
        "Its authors also ask for written permission before commercial use.",
        "https://datasets.simula.no/downloads/hyper-kvasir/{}",
        ("hyper-kvasir-labeled-images.zip",),
        _hyperkvasir,
        # Not the authors' own: from christianbueno1/polysight, docs/datasets/hyper-kvasir.md.
        sha256={
            "hyper-kvasir-labeled-images.zip": (
                "c603449b1bc0be86948b11d9aea8b2002058a11e6f5499e2a384b9ae9c8dbd3f"
            )
        },
    ),
}


def named(text: str) -> list[PublicSet]:
    """Return the sets that `limuc`, `limuc+hyperkvasir` or `both` names, or none."""
    names = list(SETS) if text.lower() == "both" else re.split("[+,]", text.lower())
    return [SETS[name] for name in SETS if name in names] if set(names) <= set(SETS) else []


def _unpacked(archive: Path, sha256: str | None) -> Path:
    folder = archive.with_suffix("")
    if folder.is_dir():
        return folder
    if sha256:
        check_sha256(archive, sha256)
    try:
        with zipfile.ZipFile(archive) as zipped, TemporaryDirectory(dir=archive.parent) as draft:
            if sum(member.file_size for member in zipped.infolist()) > MAX_BYTES:
                raise InputError(f"{archive}: unpacks to over {MAX_BYTES // 10**9} GB.")
            zipped.extractall(Path(draft, "all"))
            Path(draft, "all").rename(folder)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{archive}: damaged ({error}). Remove it, and run this again.") from error
    return folder


def load(sets: list[PublicSet], folder: Path, mirror: str | None, stage: Stage) -> DataSet:
    """Fetch whatever archives the folder lacks, and read the sets as one."""
    parts = []
    for public_set in sets:
        folder.mkdir(parents=True, exist_ok=True)
        for name in public_set.archives:
            if not (folder / name).exists() and not (folder / name).with_suffix("").is_dir():
                url = f"{mirror.rstrip('/')}/{name}" if mirror else public_set.url.format(name)
                download(url, folder / name, stage(f"Downloading {name}"))
        stage(f"Unpacking and reading {', '.join(public_set.archives)}")
        unpacked = [
            _unpacked(folder / name, public_set.sha256.get(name)) for name in public_set.archives
        ]
        data = public_set.read(*unpacked)
        if not data.examples:
            raise InputError(
                f"{folder / public_set.archives[0]}: holds no graded pictures. Remove it."
            )
        parts.append(replace(data, credit=public_set.terms))
    return DataSet.joined(parts)
