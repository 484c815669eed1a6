"""A million frames through the real scorer process, its ring and its store.

python -m benchmarks.soak [FRAMES]

The network is replaced by a trivial one, so that the run takes minutes and not hours. Everything
around it, which is where a leak of ours would be, is real.
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from endoscore.calibration.export.bundling import reference_file, write_bundle
from endoscore.edge.live.control import request
from endoscore.edge.live.ring import Packing
from endoscore.edge.live.shared import Shared, shared_path
from endoscore.edge.programs.colitis.clinical import VIEWS
from endoscore.edge.programs.registry import open_bundle
from endoscore.edge.scoring.frame import Colour
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import CPU_MODEL, REFERENCE
from tests.footage import SEVERE, screens_of
from tests.support import ENDOSCORE, until

SIZE = 64
PACKING = Packing("I420", 640, 360, [0, 230_400, 288_000], [640, 320, 320], Colour("bt601", False))
FRAMES_A_PROCEDURE = 25_000


def trivial_bundle(out: Path) -> None:
    answers = {
        "grade_logits": np.float32([[0, 0, 5, 0]]),
        "view_logits": 9 * np.eye(1, len(VIEWS), dtype=np.float32),
    }
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(one))
        for name, one in answers.items()
    ]
    shapes = {"picture": (1, SIZE, SIZE, 3)} | {name: one.shape for name, one in answers.items()}
    picture, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in shapes.items()
    )
    graph = helper.make_graph(nodes, "trivial", [picture], outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    reference = reference_file(np.zeros(shapes["picture"]), np.hstack(list(answers.values())))
    manifest = open_bundle().manifest.model_copy(update={"input_size": SIZE})
    write_bundle(out, {CPU_MODEL: model.SerializeToString(), REFERENCE: reference}, manifest, "")


def usage(process: int) -> str:
    status = dict(
        line.split(":") for line in Path(f"/proc/{process}/status").read_text().splitlines()
    )
    descriptors = len(list(Path(f"/proc/{process}/fd").iterdir()))
    megabytes = int(status["RssAnon"].split()[0]) / 1000
    return f"{megabytes:.0f} MB, {descriptors} descriptors, {int(status['Threads'])} threads"


def main(frames: int = 1_000_000) -> None:
    screens = [
        cv2.cvtColor(one, cv2.COLOR_RGB2YUV_I420).ravel() for _, one in screens_of(SEVERE, 2)
    ]
    with TemporaryDirectory() as name:
        trivial_bundle((data := Path(name)) / "bundle")
        (data / "settings.toml").write_text(f'[engine]\nbundle = "{data}/bundle"')
        scorer, shared = (
            subprocess.Popen([*ENDOSCORE, "service", "scorer", "--data", data]),
            Shared.open(data),
        )
        until(lambda: shared.status.state == "idle")
        store, done, delays, written, told = Store(data), 0, [], 0, 0
        while done < frames:
            request(data, "start")
            procedure, seen, last = until(lambda: shared.status.procedure), 0, 0.0
            while seen < FRAMES_A_PROCEDURE:
                screen, written = screens[written % len(screens)], written + 1
                shared.ring.write(
                    lambda slot, it=screen: np.copyto(slot[: len(it)], it),
                    PACKING,
                    time.monotonic(),
                )
                time.sleep(0.0004)
                if (status := shared.status).frame_time != last:
                    seen, last = seen + 1, status.frame_time
                    delays.append(1000 * (status.beat - last))
            now = usage(scorer.pid)
            request(data, "stop")
            until(lambda: not shared.status.procedure)
            done += (summary := store.get(procedure).summary).frames
            assert summary.score == 2
            if done * 10 // frames > told or not told:
                typical, slow = np.quantile(delays, [0.5, 0.99])
                print(
                    f"{done} frames: {now}, frame to grade {typical:.1f} ms, p99 {slow:.1f} ms",
                    flush=True,
                )
                delays, told = [], max(done * 10 // frames, 1)
        scorer.terminate()
        scorer.wait()
        shared_path(data).unlink()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
