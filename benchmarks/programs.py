"""Each further program against its yardstick, with the bundles that `benchmarks.proofs` wrote.

python -m benchmarks.programs SKIN_BUNDLE HYSTEROSCOPY_BUNDLE EMA_BUNDLE
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pillow_heif
import safetensors.torch
import torch
from PIL import Image
from skimage.feature import local_binary_pattern

from benchmarks.clips import SHARED
from benchmarks.timing import in_turns, reader_of
from endoscore.calibration.programs.hysteroscopy.detector import Detector
from endoscore.edge.files.batch import read_here
from endoscore.edge.programs.hysteroscopy.detections import lesions_in
from endoscore.edge.programs.reader import Wanted
from endoscore.edge.programs.registry import open_bundle
from endoscore.engines.bundle import WEIGHTS, Bundle
from endoscore.engines.runtime.onnx_runner import OnnxRunner
from endoscore.parallel import cores, in_order

FRAMES = 50


def skin(bundle: Bundle) -> None:
    reader, source = reader_of(bundle), Image.open(min((SHARED / "data/views/skin").iterdir()))
    grain = np.random.default_rng(0).normal(0, 3, (3024, 4032, 1))  # a phone's sensor has some
    large = Image.fromarray(
        (np.asarray(source.resize((4032, 3024))) + grain).clip(0, 255).astype(np.uint8)
    )
    pillow_heif.register_heif_opener()
    with TemporaryDirectory() as folder:
        for path, quality in ((Path(folder, "a.jpg"), 92), (Path(folder, "a.heic"), 50)):
            large.save(path, quality=quality, enc_params={"preset": "ultrafast"})
            assert reader.read(path, Wanted()).record["signs"]
            ours, decoding = in_turns(
                lambda at=path: reader.read(at, Wanted()),
                lambda at=path: Image.open(at).load(),
                rounds=7,
            )
            print(f"12 MP {path.suffix}: {ours:.0f} ms, {ours / decoding:.2f} x a full decode")


def hysteroscopy(bundle: Bundle) -> None:
    manifest = bundle.manifest
    network = Detector(manifest.backbone, len(manifest.classes)).eval().requires_grad_(False)
    network.load_state_dict(safetensors.torch.load(bundle.read(WEIGHTS)))
    image = Image.open(min((SHARED / "data/polyps/full").iterdir()))
    picture = np.array(image.resize((manifest.input_size,) * 2))

    @torch.inference_mode()
    def eager() -> None:
        outputs = network(torch.from_numpy(picture)[None], *network.other_inputs(1))
        lesions_in(tuple(one[0].numpy() for one in outputs))

    runner = OnnxRunner.open(bundle)

    def exported(_: object = None) -> None:
        lesions_in(runner.run(picture))

    torch.set_num_threads(1)
    ours, plain = in_turns(exported, eager, rounds=60)
    print(f"detector, on one core: {ours:.1f} ms, {plain / ours:.1f} x eager speed")
    torch.set_num_threads(cores())
    ours, plain = in_turns(
        lambda: list(in_order(exported, range(FRAMES))),
        lambda: [eager() for _ in range(FRAMES)],
        rounds=5,
    )
    print(f"on {cores()} cores, as in score: {ours / FRAMES:.1f} ms, {plain / ours:.1f} x eager")


def ema(bundle: Bundle) -> None:
    reader, fields = reader_of(bundle), sorted((SHARED / "data/fluorescence").glob("*/*.png"))
    green = np.asarray(Image.open(fields[0]))[..., 1].copy()
    ours, plain = in_turns(
        lambda: reader.read(fields[0], Wanted()), lambda: local_binary_pattern(green, 8, 1)
    )
    print(
        f"a field, from file to class: {ours:.0f} ms, {ours / plain:.2f} times local_binary_pattern"
    )
    together, in_a_row = in_turns(
        lambda: list(read_here(reader, fields, Wanted())),
        lambda: [reader.read(one, Wanted()) for one in fields],
        rounds=3,
    )
    print(f"a folder on {cores()} cores: {in_a_row / together:.1f} x the speed of one at a time")


if __name__ == "__main__":
    for measure, path in zip((skin, hysteroscopy, ema), sys.argv[1:], strict=True):
        measure(open_bundle(Path(path)))
