"""Named files as one payload: a flat zip with no dates, which is never unpacked by its paths."""

import io
import re
import zipfile
from collections.abc import Mapping

from endoscore.errors import InputError

PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,79}")


def pack(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name])
    return content.getvalue()


def unpack(payload: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(payload)) as archive:
            members = archive.infolist()
            for member in members:
                if not PLAIN_NAME.fullmatch(member.filename):
                    raise InputError(
                        f"holds the path {member.filename[:80]!r}, which leads outside."
                    )
            packed = any(member.compress_type != zipfile.ZIP_STORED for member in members)
            if packed or sum(member.compress_size for member in members) > len(payload):
                raise InputError("may unpack to more than its own size, which is over the limit.")
            return {member.filename: archive.read(member) for member in members}
    except (zipfile.BadZipFile, ValueError, RuntimeError, EOFError, OverflowError) as error:
        raise InputError(f"its content is damaged ({error}).") from error
