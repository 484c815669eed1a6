"""A graded procedure's result, as the cells of a table."""

from endoscore.console import Cell
from endoscore.edge.scoring.scale import Scale
from endoscore.edge.scoring.summary import Summary

SUMMARY_HEADINGS = ("score", "severity", "scored", "time at each grade, or why none", "flags")


def summary_cells(summary: Summary, scale: Scale) -> list[Cell]:
    is_still = summary.frames == 1
    scored = "" if is_still else f"{summary.scored_seconds:.1f} of {summary.seconds:.1f} s"
    first, *others = [flag.text for flag in summary.flags] or [""]
    flags = f"{first} And {len(others)} more." if others else first
    if summary.score is None:
        return [(" - ", "reverse", ""), "", scored, f"{summary.reason}", flags]
    grade = scale.grades[summary.score]
    numeral = f" {summary.score} ", f"black on {grade.colour}", f" {grade.name}"
    times = [f"{at}: {time:.1f} s" for at, time in enumerate(summary.seconds_at_grade) if time]
    return [numeral, f"{summary.severity:.2f}", scored, ", ".join(times), flags]
