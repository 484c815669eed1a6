"""Labelled data sets, and drawn negatives."""
