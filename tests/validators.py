"""Judge exported records with programs that we did not write."""

import json
import subprocess

from fhir.resources.R4B.bundle import Bundle

from tests.support import in_process

STATUSES = {"preliminary", "final", "amended", "entered-in-error", "completed"}


def exported(store, form, *options, procedure=1):
    out = store.data.parent / f"export {len(list(store.data.parent.iterdir()))}"
    in_process("export", procedure, "--data", store.data, "--format", form, "--out", out, *options)
    return sorted(out.iterdir())


def check_dicom(path):
    checked = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
    assert checked.returncode == 0 and "Error" not in checked.stderr, checked.stderr
    assert not subprocess.run(["dcmdump", path], capture_output=True, check=True).stderr


def pdf_text(path):
    """Return the words of a PDF, which must be one page."""
    text = subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)
    assert text.count("\f") == 1
    return " ".join(text.split())


def fhir_resources(content):
    """Return a valid transaction's resources by their type. The library checks too little alone."""
    Bundle.model_validate(bundle := json.loads(content))
    by_type, names = {}, {entry["fullUrl"] for entry in bundle["entry"]}
    assert len(names) == len(bundle["entry"])
    for resource in (entry["resource"] for entry in bundle["entry"]):
        by_type.setdefault(resource["resourceType"], []).append(resource)
        assert resource.get("status", "final") in STATUSES
        assert sum(key.startswith(("value", "dataAbsent")) for key in resource) <= 1
        assert {one["reference"] for one in resource.get("result", ())} <= names
    return by_type
