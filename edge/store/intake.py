"""Store photographs or slides, with the model's answers, as one case for review."""

import numpy as np

from edge.files.reading import ForReview
from edge.scoring.redact import jpeg_of
from edge.store.procedures import Store
from engines.bundle import Bundle
from engines.errors import ReviewError

MAX_ITEMS = {"skin": 20, "ema": 1000}


class Intake:
    def __init__(
        self, store: Store, bundle: Bundle, actor: str, count: int, procedure: int | None = None
    ) -> None:
        """Take so many pictures into a new case, or into an open one of the same engine."""
        self._store, self._bundle, self._actor, self.procedure = store, bundle, actor, procedure
        most = MAX_ITEMS[bundle.manifest.program]
        if count + (len(store.items(store.get(procedure).id)) if procedure else 0) > most:
            raise ReviewError(f"A case takes at most {most} pictures. Split them.")

    def note_unreadable(self, name: str, cause: str) -> None:
        """A slide whose file is damaged still has its place, so that no serum goes missing."""
        if self._bundle.manifest.program == "ema":
            content: dict[str, object] = {
                "answers": {},
                "confidence": None,
                "reason": cause,
                "name": name,
            }
            self.add(ForReview({"photograph": jpeg_of(np.zeros((96, 128, 3), np.uint8))}, content))

    def add(self, picture: ForReview) -> None:
        store = self._store
        with store.transaction():  # so that no one sees it as a procedure under way
            procedure = self.procedure or store.start(self._bundle.id, None, self._bundle.manifest)
            if (case := store.get(procedure)).review != "open" or case.engine != self._bundle.id:
                raise ReviewError("That case is closed, or is another engine's. Start a new one.")
            number = store.next_item(procedure)
            for kind, content in picture.pictures.items():
                store.add_picture(procedure, number, kind, content)  # type: ignore[arg-type]
            store.put_item(procedure, number, number, picture.content)
            store.end(procedure, "finished")
            store.audit(self._actor, "added a picture", procedure)
        self.procedure = procedure
