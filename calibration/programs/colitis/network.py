"""The colitis network."""

import safetensors.torch

from endoscore.calibration.training.network import Network
from endoscore.edge.programs.colitis.clinical import INPUT_SIZE, VIEWS

# Processors put the scope-position inset here. What the network never sees cannot sway it.
INSET_WIDTH, INSET_HEIGHT = 0.38, 0.34


def grader(backbone: str, logits: int, pretrained: bool = False) -> Network:
    """Return the colitis network, with a head for the grade and a head for the view."""
    network = Network(backbone, {"grade": logits, "view": len(VIEWS)}, INPUT_SIZE, pretrained)
    network.gain[-round(INSET_HEIGHT * INPUT_SIZE) :, : round(INSET_WIDTH * INPUT_SIZE)] = 0
    return network


def network_from(weights: bytes, backbone: str) -> Network:
    state = safetensors.torch.load(weights)
    network = grader(backbone, len(state["grade.bias"]))
    network.load_state_dict(state)
    return network.eval().requires_grad_(False)
