"""`endoscore` with random starting weights, so that a test can train timm's tiny backbones."""

from contextlib import contextmanager
from unittest import mock

from endoscore.calibration.training import network, run
from endoscore.cli import main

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
