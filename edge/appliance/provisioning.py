"""Set up the next box like this one: its settings and trusted keys, and nothing that it is."""

from pathlib import Path
from tempfile import TemporaryDirectory

from endoscore.disk import write_whole
from endoscore.edge.settings import FILE_NAME, read_settings
from endoscore.engines import archive, trust
from endoscore.engines.signing import fingerprint, public_pem, read_public
from endoscore.errors import EndoscoreError, InputError

MAX_BYTES = 1_000_000


def export_setup(data: Path, out: Path) -> None:
    if out.exists():
        raise InputError(f"{out}: already exists. Name a new file.")
    read_settings(data)
    files = {f"{fingerprint(key)}.pub": public_pem(key) for key in trust.trusted_keys(data)}
    settings = data / FILE_NAME
    files[FILE_NAME] = settings.read_bytes() if settings.exists() else b""
    write_whole(out, archive.pack(files))


def import_setup(file: Path, data: Path) -> list[str]:
    """Check all of it before anything changes. Return the fingerprints of its keys."""
    with file.open("rb") as opened, TemporaryDirectory() as name:
        folder = Path(name)
        try:
            files = archive.unpack(opened.read(MAX_BYTES))
            for member, content in files.items():
                (folder / member).write_bytes(content)
            read_settings(folder)
            keys = list(map(read_public, folder.glob("*.pub")))
            settings = files[FILE_NAME]
        except (EndoscoreError, KeyError) as error:
            raise InputError(f"{file}: not a set-up that `endoscore clone` wrote.") from error
    data.mkdir(0o700, parents=True, exist_ok=True)
    if (data / FILE_NAME).exists():
        write_whole(data / "settings.before-clone.toml", (data / FILE_NAME).read_bytes())
    write_whole(data / FILE_NAME, settings)
    for key in keys:
        trust.trust(data, key)
    return list(map(fingerprint, keys))
