"""Hysteroscopy: lesions of the uterine cavity."""
