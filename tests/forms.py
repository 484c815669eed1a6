"""The web app's forms, posted without a browser."""

import re

from endoscore.edge.store.clinicians import Clinicians
from endoscore.webui.app import create_app

DOCTOR, PIN = "Dr Test", "135790"


def field_in(page, name):
    return re.search(rf'name="{name}" value="(\w+)"', page)[1]


def token_in(page):
    return field_in(page, "token")


def enrol(data):
    if DOCTOR not in Clinicians(data).enrolled:
        Clinicians(data).enrol(DOCTOR, PIN)


def locked_client_of(data):
    client = create_app(data).test_client()
    token = token_in(client.get("/").text)
    client.send = lambda path, **form: client.post(path, data={"token": token, **form})
    return client


def client_of(data):
    client = locked_client_of(data)
    enrol(data)
    assert client.send("/clinician", name=DOCTOR, pin=PIN).status_code == 303
    return client


def sign(client, procedure, **form):
    version = field_in(client.get(f"/cases/{procedure}/sign").text, "version")
    return client.send(f"/cases/{procedure}/sign", version=version, **{"confirmed": "on", **form})
