"""Procedures on disk."""
