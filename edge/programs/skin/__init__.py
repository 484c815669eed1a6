"""Skin: clinical signs in a photograph, and the indices that are made of them."""
