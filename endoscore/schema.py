"""The two kinds of value that every layer shares."""

from typing import Any

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Array = NDArray[Any]


class Record(BaseModel):
    """Valid once built, never changed, and intolerant of mistyped keys."""

    # Built on first use, because a command needs few of them and each takes milliseconds.
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )
