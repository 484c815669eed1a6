"""Say whether a photograph is pale or dark."""

from pathlib import Path
from typing import Literal

from endoscore.edge.media.stills import read_still
from endoscore.edge.programs.codes import Code, Examination
from endoscore.edge.programs.interface import StillProgram
from endoscore.edge.programs.items import ItemResults, ItemReview, Question, is_answer
from endoscore.edge.programs.observations import Observation
from endoscore.edge.programs.reader import FileResult, ForReview
from endoscore.edge.scoring.locator import locate
from endoscore.engines.manifest import Manifest
from endoscore.engines.runtime.onnx_runner import OnnxRunner

SHADES = "dark", "pale"
QUESTIONS = [Question("label", "Shade", SHADES)]
SHADE = Code("project", "shade", "Shade")


class ChartManifest(Manifest):
    program: Literal["stool_chart"] = "stool_chart"


class ShadeReader:
    columns = headings = ("label",)
    frame_columns = ()

    def __init__(self, bundle):
        self._runner = OnnxRunner.open(bundle)
        self._size = bundle.manifest.input_size

    def read(self, path, wanted, on_progress=None):
        located = locate(read_still(Path(path)))
        label = SHADES[self._runner.run(located.network_input(self._size))[0].argmax()]
        item = ForReview({"photograph": located.jpeg()}, {"answers": {"label": label}})
        return FileResult({"score": None, "label": label}, [(label,)], [label], for_review=item)


class ChartReview(ItemReview):
    noun = "sample"

    def annotations(self, grade, rater):
        return ((line.file, line.clinician) for line in self.lines if line.clinician)


class StoolChart(StillProgram):
    MANIFEST = ChartManifest
    RESULTS = ItemResults
    title = "Stool chart"
    examination = Examination(SHADE, SHADE, Code("snomed", "71854001", "Colon"))
    max_items = 3
    advice = "Photograph it in daylight."

    def reader(self, bundle, site=None):
        return ShadeReader(bundle)

    def accepts(self, edit):
        return is_answer(edit, QUESTIONS)

    def assess(self, content, findings):
        return ChartReview(findings, content, QUESTIONS)

    def observations(self, results, grades):
        return [
            Observation(f"sample {item.number}", SHADE, "reviewed", item.answers["label"])
            for item in results.items
        ]


PROGRAM = StoolChart
