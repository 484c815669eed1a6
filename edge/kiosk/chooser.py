"""Choose pictures on a USB stick by touch. GTK's own chooser needs a mouse and shows every file."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from endoscore.edge.kiosk.toolkit import Gtk, Pango, WebKit2
from endoscore.edge.media.inputs import STILL_SUFFIXES

MAX_ROWS = 1000
GAP_PX = 8


def _has_content(folder: Path) -> bool:
    """A stick that was pulled out leaves an empty folder behind."""
    with suppress(OSError):
        return any(folder.iterdir())
    return False


def folders_and_pictures(folder: Path) -> list[Path]:
    """Return what a folder offers, which is nothing once its stick is pulled out."""
    with suppress(OSError):
        visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
        folders = [path for path in visible if _has_content(path)]
        pictures = [
            path for path in visible if path.suffix.lower() in STILL_SUFFIXES and path.is_file()
        ]
        return folders + pictures
    return []


class PictureChooser(Gtk.Box):
    """Answers a page's file input from the folders under `usb`."""

    def __init__(self, usb: Path, on_close: Callable[[], None]) -> None:
        super().__init__(orientation=Gtk.Orientation.VERTICAL, spacing=GAP_PX, margin=GAP_PX)
        self._usb = usb
        self._folder = usb
        self._on_close = on_close
        self._request: WebKit2.FileChooserRequest = None
        self._pictures: dict[Path, Gtk.ToggleButton] = {}
        self._heading = Gtk.Label(ellipsize=Pango.EllipsizeMode.START)
        self._rows = Gtk.Box(orientation=Gtk.Orientation.VERTICAL, spacing=GAP_PX)
        scrolled = Gtk.ScrolledWindow(hscrollbar_policy=Gtk.PolicyType.NEVER, vexpand=True)
        scrolled.add(self._rows)
        self._keys = Gtk.Box(spacing=GAP_PX, homogeneous=True)
        self._add_key("Cancel", self._cancel)
        self._add_key("Back", self._go_up)
        self._add_key("All", self._select_all)
        self._confirm = self._add_key("Add", self._answer)
        self._confirm.get_style_context().add_class("go")
        for part in (self._heading, scrolled, self._keys):
            self.add(part)

    def open(self, request: WebKit2.FileChooserRequest) -> None:
        self._request = request
        offered = folders_and_pictures(self._usb)
        is_one_stick = len(offered) == 1 and offered[0].is_dir()
        self._list(offered[0] if is_one_stick else self._usb)

    def _add_key(self, label: str, action: Callable[[], None]) -> Gtk.Button:
        key = Gtk.Button(label=label)
        key.connect("clicked", lambda _: action())
        self._keys.add(key)
        return key

    def _list(self, folder: Path) -> None:
        self._folder = folder
        self._pictures = {}
        for row in self._rows.get_children():
            row.destroy()
        offered = folders_and_pictures(folder)
        for path in offered[:MAX_ROWS]:
            self._rows.add(self._row(path))
        self._rows.show_all()
        if not offered:
            self._heading.set_text("No pictures here. Plug in a USB stick, and tap Back.")
        elif len(offered) > MAX_ROWS:
            self._heading.set_text(f"Only the first {MAX_ROWS} of {len(offered)} are shown.")
        else:
            self._heading.set_text("Tap the pictures to add.")
        self._count()

    def _row(self, path: Path) -> Gtk.Button:
        name = path.name.encode(errors="replace").decode()
        if path.is_dir():
            row = Gtk.Button(label=f"{name} /")
            row.connect("clicked", lambda _: self._list(path))
        else:
            row = Gtk.ToggleButton(label=name)
            row.connect("toggled", lambda _: self._count())
            self._pictures[path] = row
        row.get_child().set_ellipsize(Pango.EllipsizeMode.MIDDLE)
        return row

    def _selected(self) -> list[Path]:
        return [path for path, row in self._pictures.items() if row.get_active()]

    def _count(self) -> None:
        count = len(self._selected())
        self._confirm.set_label(f"Add {count}" if count else "Add")
        self._confirm.set_sensitive(count > 0)

    def _go_up(self) -> None:
        self._list(self._usb if self._folder == self._usb else self._folder.parent)

    def _select_all(self) -> None:
        for row in self._pictures.values():
            row.set_active(True)

    def _answer(self) -> None:
        # WebKit decodes each name as it would an address.
        self._request.select_files([quote(bytes(path)) for path in self._selected()])
        self._on_close()

    def _cancel(self) -> None:
        self._request.cancel()
        self._on_close()
