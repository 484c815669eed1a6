"""Training and evaluating the reader of endomysial-antibody slides."""
