"""Training and evaluating the reader of skin signs."""
