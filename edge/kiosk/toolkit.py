"""GTK and WebKit, in the versions that every supported Ubuntu and Debian has."""

import gi

gi.require_version("Gtk", "3.0")
gi.require_version("WebKit2", "4.1")

from gi.repository import GLib, Gtk, Pango, WebKit2  # noqa: E402

__all__ = ["GLib", "Gtk", "Pango", "WebKit2"]
