"""The commands that only the colitis program has."""

import typer

from endoscore.calibration.programs.colitis.commands import calibrate, learning

app = typer.Typer()
app.add_typer(calibrate.app)
app.add_typer(learning.app)
