"""A program is one clinical job. Each is a folder here, whose `program.py` has its `PROGRAM`.

The modules beside those folders are the interface, which is all that the rest of the code knows.
"""
