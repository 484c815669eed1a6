"""The web app's forms, posted without a browser."""

import re

from endoscore.webui.app import create_app


def field_in(page, name):
    return re.search(rf'name="{name}" value="(\w+)"', page)[1]


def token_in(page):
    return field_in(page, "token")


def client_of(data):
    client = create_app(data).test_client()
    token = token_in(client.get("/").text)
    client.send = lambda path, **form: client.post(path, data={"token": token, **form})
    return client


def sign(client, procedure, **form):
    client.send("/clinician", name="Dr Test")
    version = field_in(client.get(f"/cases/{procedure}/sign").text, "version")
    return client.send(f"/cases/{procedure}/sign", version=version, **{"confirmed": "on", **form})
