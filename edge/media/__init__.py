"""Stills, recordings, DICOM input and the phantom."""
