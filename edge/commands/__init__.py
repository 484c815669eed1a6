"""Commands import their machinery when they run, so that `--help` stays quick."""
