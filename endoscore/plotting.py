"""Draw a result with Matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from endoscore.edge.scoring.scale import Scale
from endoscore.errors import InputError

if TYPE_CHECKING:
    from endoscore.result import Result

UNGRADED_COLOUR, FLAG_COLOUR = "#D9D9D9", "#CC3399"


def _draw_probabilities(axes: Axes, probabilities: list[float], scale: Scale) -> None:
    names = [f"{number}\n{grade.name}" for number, grade in enumerate(scale.grades)]
    axes.bar(names, probabilities, color=[grade.colour for grade in scale.grades])
    axes.set(ylim=(0, 1), ylabel="probability")


def _draw_severity(axes: Axes, result: Result, scale: Scale) -> None:
    frames = result.to_dataframe()
    top = len(scale.grades) - 0.7
    refused = ~frames.assessable.to_numpy(bool)
    axes.fill_between(
        frames.time, -0.2, top, refused, color=UNGRADED_COLOUR, linewidth=0, label="not graded"
    )
    for number, grade in enumerate(scale.grades):
        its = frames[frames.grade == number]
        axes.plot(its.time, its.severity, ".", color=grade.colour, markersize=4)
    if span := result.content.record.get("set_by"):
        axes.plot(span, [top - 0.08] * 2, color="black", linewidth=3, label="set the score")
    if times := [flag["time"] for flag in result.flags if flag["time"] is not None]:
        axes.plot(times, [top - 0.08] * len(times), "v", color=FLAG_COLOUR, label="flagged")
    axes.set(xlabel="seconds", ylabel="severity", ylim=(-0.2, top), yticks=range(len(scale.grades)))
    axes.margins(x=0)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)


def plot(result: Result) -> Figure:
    if result.error or result.scale is None:
        raise InputError(f"{result.input}: there is no grade to plot. See `to_dict()`.")
    figure, axes = pyplot.subplots(figsize=(9, 3.2), layout="constrained")
    if probabilities := result.content.record.get("probabilities"):
        _draw_probabilities(axes, probabilities, result.scale)
    else:
        _draw_severity(axes, result, result.scale)
    axes.set_title(result.headline, loc="left", parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    pyplot.close(figure)  # or a notebook shows it twice, and a script keeps every one
    return figure
