"""A real Orthanc, as archive and worklist, that only this machine can reach."""

import json
import os
import signal
import subprocess
import urllib.request
from contextlib import suppress
from datetime import date

from pydicom import Dataset, FileMetaDataset, uid

from tests.support import compiled, free_port, until


class Orthanc:
    def __init__(self, folder, **options):
        self.folder, self.port, self._http, self._process = folder, free_port(), free_port(), None
        (folder / "worklists").mkdir(parents=True)
        self._loopback = compiled("loopback.c", folder / "loopback.so")
        self.configure(**options)

    def configure(self, **options):
        settings = {
            "StorageDirectory": str(self.folder / "store"),
            "IndexDirectory": str(self.folder / "store"),
            "DicomPort": self.port,
            "HttpPort": self._http,
            "AuthenticationEnabled": False,
            "DefaultEncoding": "Utf8",
            "DicomAlwaysAllowFindWorklist": True,
            "Plugins": ["/usr/share/orthanc/plugins/libModalityWorklists.so"],
            "Worklists": {"Enable": True, "Database": str(self.folder / "worklists")},
        }
        (self.folder / "orthanc.json").write_text(json.dumps(settings | options))

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [
                "setpriv",
                "--pdeathsig",
                "KILL",
                "/usr/sbin/Orthanc",
                self.folder / "orthanc.json",
            ]
            environment = os.environ | {"LD_PRELOAD": str(self._loopback)}
            self._process = subprocess.Popen(command, env=environment, stderr=log)
        until(self._answers)
        return self

    def _answers(self):
        with suppress(OSError):
            return self.get("system")

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def close(self):
        self._process.kill()
        self._process.wait()

    def get(self, path):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self._http}/{path}", timeout=10) as answer:
            content = answer.read()
            return json.loads(content) if "json" in answer.headers["Content-Type"] else content

    def stored(self):
        """Return each object's attributes, with Orthanc's own id."""
        return [
            self.get(f"instances/{one}/simplified-tags") | {"id": one}
            for one in self.get("instances")
        ]

    def settings(self, section):
        return f'[{section}]\nhost = "127.0.0.1"\nport = {self.port}\ntls = false\n'

    def book(self, name, number, day=None, modality="ES"):
        entry, step = Dataset(), Dataset()
        entry.SpecificCharacterSet, entry.PatientName, entry.PatientID = "ISO_IR 192", name, number
        entry.PatientBirthDate, entry.PatientSex, entry.AccessionNumber = (
            "19600201",
            "F",
            f"A{number}",
        )
        entry.StudyInstanceUID, entry.RequestedProcedureID = uid.generate_uid(), "R1"
        entry.IssuerOfPatientID = "NORTH"
        entry.RequestedProcedureDescription = "Lower endoscopy"
        step.ScheduledProcedureStepID = "S1"
        step.Modality, step.ScheduledProcedureStepDescription = modality, "Colonoscopy"
        step.ScheduledProcedureStepStartDate = f"{day or date.today():%Y%m%d}"
        step.ScheduledProcedureStepStartTime = "093000"
        entry.ScheduledProcedureStepSequence, entry.file_meta = [step], FileMetaDataset()
        entry.SOPClassUID, entry.SOPInstanceUID = "1.2.840.10008.5.1.4.31", uid.generate_uid()
        entry.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        entry.save_as(self.folder / f"worklists/{number}.wl", enforce_file_format=True)
        return entry.StudyInstanceUID
