"""Open the kiosk's window. The arguments are the box's address and the folder of USB sticks."""

import sys
from pathlib import Path

from endoscore.edge.kiosk.toolkit import Gtk
from endoscore.edge.kiosk.window import KioskWindow

if __name__ == "__main__":
    window = KioskWindow(sys.argv[1], Path(sys.argv[2]))
    Gtk.main()
