"""`endoscore` with random starting weights, so that a test can train timm's tiny backbones."""

from contextlib import contextmanager
from unittest import mock

from endoscore.calibration.training import network
from endoscore.cli import main
from endoscore.edge.commands.box import run

TINY = "--backbone", "test_resnet"


@contextmanager
def from_scratch():
    with (
        mock.patch.object(network, "create_backbone", lambda name, _: network._bare(name)),
        mock.patch.multiple(run, CPU_BATCH=8, LEARNING_RATE=2e-3),
    ):
        yield


if __name__ == "__main__":
    with from_scratch():
        main()
