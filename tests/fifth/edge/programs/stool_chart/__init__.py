"""A fifth program, which lives in the tests alone."""
