"""The network, the augmentations and the loop that all programs train with."""
