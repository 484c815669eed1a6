"""Learn the brightness that parts pale from dark."""

from pathlib import Path

import numpy as np

from endoscore.calibration.data.tables import read_table
from endoscore.calibration.evaluation.results import Evaluation
from endoscore.calibration.programs.interface import Learner
from endoscore.edge.programs.reader import Wanted
from endoscore.edge.programs.registry import program_of
from tests.handmade import handmade_bundle
from tests.support import read_rgb


class ShadeLearner(Learner):
    def train(self, datasets, options, run, stage):
        table = Path(datasets[0], "labels.csv")
        between = np.mean([read_rgb(row.file()).mean() for row in read_table(table)])
        bundle = handmade_bundle(run.out, "stool_chart", {}, {"logits": [between, 0]}, [0, 1])
        return self.evaluate(bundle, table.parent, None, None)

    def evaluate(self, bundle, dataset, site, on_progress):
        reader = program_of(bundle).reader(bundle)
        right = [
            reader.read(row.file(), Wanted()).record["label"] == row.get("label")
            for row in read_table(dataset / "labels.csv")
        ]
        return Evaluation({"accuracy": np.mean(right)}, [])


LEARNER = ShadeLearner()
