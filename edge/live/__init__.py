"""The processes of a running box, and what passes between them."""
