"""Medplum's real transaction engine, as a FHIR server that only this machine can reach."""

import os
import subprocess
import sys
from pathlib import Path

import urllib3

MODULES = Path(sys.prefix, "medplum/node_modules")
SYSTEM = "https://hospital.example/patients"


class Medplum:
    def __init__(self):
        assert MODULES.is_dir(), "./build.sh test installs Medplum"
        self._process = subprocess.Popen(
            ["node", Path(__file__).with_name("server.cjs")],
            env=os.environ | {"NODE_PATH": str(MODULES)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.url = f"http://127.0.0.1:{int(self._process.stdout.readline())}"

    def close(self):
        self._process.communicate()

    def ask(self, method, path, body=None):
        answer = urllib3.request(method, f"{self.url}/{path}", json=body, timeout=30)
        assert answer.status < 300, answer.data
        return answer.json()

    def configure(self, transactions=True, clear=False, **refusal):
        """Without `transactions`, which is a new project's default, each entry stands alone."""
        options = {"transactions": transactions, "clear": clear, "refusal": refusal}
        self.ask("POST", "configure", options)

    def search(self, query):
        return [entry["resource"] for entry in self.ask("GET", query).get("entry", [])]

    def register(self, number, born="1960-02-01", system=SYSTEM, **more):
        identifier = [{"system": system, "value": number}]
        patient = {"resourceType": "Patient", "identifier": identifier, "birthDate": born}
        return self.ask("POST", "Patient", patient | more)

    def settings(self):
        return f'[fhir]\nurl = "{self.url}"\npatient_system = "{SYSTEM}"\n'
