"""Score files, with any program."""
