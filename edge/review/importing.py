"""Store still pictures, with the model's answers, as one case for review."""

from endoscore.edge.programs.reader import ForReview
from endoscore.edge.programs.registry import still_program_of
from endoscore.edge.store.procedures import Store
from endoscore.engines.bundle import Bundle
from endoscore.errors import ReviewError


class Importer:
    """Adds scored pictures to one case."""

    def __init__(
        self, store: Store, bundle: Bundle, actor: str, count: int, procedure: int | None = None
    ) -> None:
        """Take so many pictures into a new case, or into an open one of the same engine."""
        self._store = store
        self._bundle = bundle
        self._actor = actor
        self.procedure = procedure
        self._program = still_program_of(bundle)
        most = self._program.max_items
        if count + (len(store.items(store.get(procedure).id)) if procedure else 0) > most:
            raise ReviewError(f"A case takes at most {most} pictures. Split them.")

    def note_unreadable(self, name: str, cause: str) -> bool:
        """Return whether the case now holds something in that picture's place."""
        if placeholder := self._program.unreadable(name, cause):
            self.add(placeholder)
        return bool(placeholder)

    def add(self, picture: ForReview) -> None:
        store = self._store
        with store.transaction():  # so that no one sees it as a procedure under way
            procedure = self.procedure or store.start(self._bundle.id, None, self._program.manifest)
            if (case := store.get(procedure)).review != "open" or case.engine != self._bundle.id:
                raise ReviewError("That case is closed, or is another engine's. Start a new one.")
            number = store.next_item(procedure)
            for kind, content in picture.pictures.items():
                store.add_picture(procedure, number, kind, content)  # type: ignore[arg-type]
            store.put_item(procedure, number, number, picture.content)
            store.end(procedure, "finished")
            store.audit(self._actor, "added a picture", procedure)
        self.procedure = procedure
