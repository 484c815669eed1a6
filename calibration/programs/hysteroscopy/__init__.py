"""Training and evaluating the detector of lesions."""
