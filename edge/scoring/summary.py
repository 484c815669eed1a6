"""The result of a procedure, as it is printed and stored."""

from endoscore.edge.scoring.timeline import Span
from endoscore.schema import Array, Record


class Flag(Record):
    """Something that a person should look at before they accept the score."""

    kind: str
    text: str
    time: float | None = None  # of its picture
    grade: int | None = None  # what it looked like
    seconds: float | None = None


class Evidence(Record):
    """A frame that bears the result out, and whose picture is kept."""

    time: float
    score: int  # the frame's own


class Summary(Record):
    """The model's result for a whole case. `docs/researcher.md` explains each key."""

    score: int | None
    severity: float | None
    peak: int | None = None  # the published score, the highest that the monitor showed
    frames: int
    assessable: float
    seconds: float = 0.0
    scored_seconds: float = 0.0
    seconds_at_grade: tuple[float, ...] = ()
    set_by: Span | None = None  # the stretch that set the score
    evidence: tuple[Evidence, ...] = ()
    unsure: tuple[Evidence, ...] = ()  # or a severe frame that was graded low is never seen
    flags: tuple[Flag, ...] = ()
    discarded: dict[str, int] = {}  # noqa: RUF012  (pydantic copies defaults)
    reason: str | None = None

    @property
    def key_times(self) -> list[float]:
        """Return the times of the evidence, and of each flagged picture that has no grade."""
        flagged = [flag.time for flag in self.flags if flag.time is not None]
        return list(dict.fromkeys([frame.time for frame in self.evidence] + flagged))


def length_s(timeline: Array) -> float:
    return round(float(timeline["time"][-1]), 2) if len(timeline) else 0.0


def coverage_of(timeline: Array) -> Summary:
    """Say only how much was seen, for a program whose findings lie beside the timeline."""
    frames = len(timeline)
    share = round(int(timeline["in_body"].sum()) / max(frames, 1), 4)
    return Summary(
        score=None, severity=None, frames=frames, assessable=share, seconds=length_s(timeline)
    )
