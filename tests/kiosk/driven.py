"""The kiosk's real window, which answers a test's questions: a line of JSON for each line."""

import json
import sys
from pathlib import Path

from endoscore.edge.kiosk.toolkit import GLib, Gtk
from endoscore.edge.kiosk.window import KioskWindow

window = KioskWindow(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))


def answer(value):
    print(json.dumps(value), flush=True)


def evaluated(view, result):
    try:
        answer(json.loads(view.evaluate_javascript_finish(result).to_json(0) or "null"))
    except GLib.Error:  # between two pages
        answer(None)


def keys_in(widget):
    if isinstance(widget, Gtk.Button) and widget.get_mapped() and widget.get_allocated_width() > 1:
        middle = widget.get_allocated_width() // 2, widget.get_allocated_height() // 2
        yield widget.get_label(), widget.translate_coordinates(window, *middle)
    elif isinstance(widget, Gtk.Container):
        for child in widget.get_children():
            yield from keys_in(child)


def asked(*_):
    kind, script = json.loads(sys.stdin.readline())
    if kind == "script":
        window.view.evaluate_javascript(script, -1, None, None, None, evaluated)
    elif kind == "keys":
        answer(dict(keys_in(window)))
    elif kind == "screen":
        answer(window.screens.get_visible_child_name())
    elif kind == "windows":
        answer(sum(each.get_visible() for each in Gtk.Window.list_toplevels()))
    elif kind == "close":
        answer(window.close())
    elif kind == "hang":
        answer(window.view.evaluate_javascript("for (;;);", -1, None, None, None, None))
    elif kind == "crash":
        answer(window.view.terminate_web_process())
    return True


GLib.io_add_watch(sys.stdin, GLib.IO_IN, asked)
Gtk.main()
