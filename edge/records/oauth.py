"""The box's credentials at a FHIR server: a fixed token, or OAuth 2.0 client credentials."""

import base64
import re
import ssl
from pathlib import Path
from urllib.parse import quote_plus, urlencode

from pydantic import BaseModel, ValidationError

from endoscore.edge import network
from endoscore.edge.settings import Fhir
from endoscore.errors import RefusedError

SERVICE = "The FHIR server's sign-in"
FORM = "application/x-www-form-urlencoded"
MAX_ANSWER_BYTES = 100_000


class Grant(BaseModel):
    """A token endpoint's answer, as RFC 6749 has it."""

    access_token: str = ""
    error: str = ""
    error_description: str = ""


def _grant_in(content: bytes) -> Grant:
    try:
        return Grant.model_validate_json(content)
    except ValidationError:
        return Grant()


def _reason_in(content: bytes) -> str:
    grant = _grant_in(content)
    return grant.error_description or grant.error


def _secret(path: Path, name: str) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError):
        raise RefusedError(f"The FHIR server's {name} cannot be read. Call the engineer.") from None


def _granted_token(fhir: Fhir) -> str:
    assert fhir.token_url and fhir.client_id and fhir.client_secret
    secret = _secret(fhir.client_secret, "client secret")
    pair = f"{quote_plus(fhir.client_id)}:{quote_plus(secret)}"
    headers = {
        "Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}",
        "Content-Type": FORM,
        "Accept": "application/json",
    }
    form = {"grant_type": "client_credentials"}
    if fhir.scope:
        form["scope"] = fhir.scope
    # A hospital's own server often signs in at a public one, so both authorities are trusted.
    answer = network.post(
        SERVICE,
        fhir.token_url,
        urlencode(form).encode(),
        headers,
        MAX_ANSWER_BYTES,
        _reason_in,
        ssl_context=ssl.create_default_context(),
        ca_certs=fhir.ca and str(fhir.ca),
    )
    return _grant_in(answer).access_token


def authorization(fhir: Fhir) -> dict[str, str]:
    """Return the header that a request needs, if any."""
    if fhir.token_url:
        token = _granted_token(fhir)
    elif fhir.token:
        token = _secret(fhir.token, "token")
    else:
        return {}
    if not re.fullmatch("[!-~]+", token):
        raise RefusedError("There is no usable token for the FHIR server. Call the engineer.")
    return {"Authorization": f"Bearer {token}"}
