"""How each program is trained and evaluated: a folder here, whose `program.py` has `LEARNER`."""
