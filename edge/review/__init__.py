"""A case under review: its edits, its signatures and its pictures."""
