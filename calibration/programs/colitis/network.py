"""The colitis network."""

import safetensors.torch
import torch

from endoscore.calibration.training.network import Network
from endoscore.edge.programs.colitis.clinical import INPUT_SIZE, VIEWS

# Processors put the scope-position inset here. What the network never sees cannot sway it.
INSET_WIDTH, INSET_HEIGHT = 0.38, 0.34
CUT_CORNER = 0.22  # of each side. A processor fills these with its margin's colour, or with text.


def grader(backbone: str, logits: int, pretrained: bool = False) -> Network:
    """Return the colitis network, with a head for the grade and a head for the view."""
    network = Network(backbone, {"grade": logits, "view": len(VIEWS)}, INPUT_SIZE, pretrained)
    network.gain[-round(INSET_HEIGHT * INPUT_SIZE) :, : round(INSET_WIDTH * INPUT_SIZE)] = 0
    from_edge = 0.5 - torch.linspace(-0.5, 0.5, INPUT_SIZE).abs()
    network.gain[from_edge[:, None] + from_edge < CUT_CORNER] = 0
    return network


def network_from(weights: bytes, backbone: str) -> Network:
    state = safetensors.torch.load(weights)
    network = grader(backbone, len(state["grade.bias"]))
    network.load_state_dict(state)
    return network.eval().requires_grad_(False)
