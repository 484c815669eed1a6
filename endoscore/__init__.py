"""Grade ulcerative colitis from endoscopy video. Research software, not a medical device.

>>> result = endoscore.score("case.mp4")
>>> result.score, result.flags
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from endoscore.errors import EndoscoreError, InputError

if TYPE_CHECKING:
    from endoscore.api import Model, evaluate, score, score_many
    from endoscore.result import KeyPicture, Result

__all__ = [
    "EndoscoreError",
    "InputError",
    "KeyPicture",
    "Model",
    "Result",
    "evaluate",
    "score",
    "score_many",
]


def __getattr__(name: str) -> Any:
    """Import the machinery on first use, so that `import endoscore` and `--help` stay quick."""
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "result" if name in ("KeyPicture", "Result") else "api"
    return getattr(import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return __all__
