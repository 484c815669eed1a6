"""A full-screen window that shows the box's own pages and nothing else."""

from pathlib import Path

from endoscore.edge.kiosk.chooser import PictureChooser
from endoscore.edge.kiosk.toolkit import GLib, Gtk, WebKit2

RETRY_MS = 1000
HUNG_AFTER_S = 30
STYLE = b"""
window, viewport { background: #111; color: #eee; font-size: 22px; }
button { background: #333; color: #eee; border: none; box-shadow: none; text-shadow: none;
         min-height: 60px; padding: 0 24px; }
button:checked, button.go { background: #1769aa; }
button:disabled { background: #222; color: #888; }
"""


class KioskWindow(Gtk.Window):
    """Shows `home`, which ends in a slash, and goes back to it after any failure."""

    def __init__(self, home: str, usb: Path, hung_after_s: int = HUNG_AFTER_S) -> None:
        super().__init__(title="endoscore", decorated=False)
        self._home = home
        self._is_retry_due = False
        self._is_answer_due = False
        self.view = self._make_view()
        self.chooser = PictureChooser(usb, on_close=lambda: self._show("page"))
        self.screens = Gtk.Stack(homogeneous=False)
        self.screens.add_named(Gtk.Label(label="Waiting for the box …"), "waiting")
        self.screens.add_named(self.view, "page")
        self.screens.add_named(self.chooser, "chooser")
        self.add(self.screens)
        self.connect("delete-event", lambda *_: True)
        self._fill_the_screen()
        self.view.load_uri(home)
        GLib.timeout_add_seconds(hung_after_s, self._end_if_hung)

    def _make_view(self) -> WebKit2.WebView:
        # Ephemeral, so that no name or picture is written to a cache.
        view = WebKit2.WebView(web_context=WebKit2.WebContext.new_ephemeral())
        # The GPU belongs to the picture and the scorer.
        never = WebKit2.HardwareAccelerationPolicy.NEVER
        view.get_settings().set_hardware_acceleration_policy(never)
        view.connect("context-menu", lambda *_: True)
        view.connect("decide-policy", self._decide)
        view.connect("load-changed", self._load_changed)
        view.connect("load-failed", self._load_failed)
        view.connect("web-process-terminated", lambda *_: self._retry())
        view.connect("run-file-chooser", self._choose)
        return view

    def _fill_the_screen(self) -> None:
        style = Gtk.CssProvider()
        style.load_from_data(STYLE)
        priority = Gtk.STYLE_PROVIDER_PRIORITY_APPLICATION
        Gtk.StyleContext.add_provider_for_screen(self.get_screen(), style, priority)
        # With no window manager, nothing answers the request for the full screen.
        if monitor := self.get_display().get_monitor(0):
            area = monitor.get_geometry()
            self.set_default_size(area.width, area.height)
        self.fullscreen()
        self.show_all()

    def _show(self, screen: str) -> None:
        self.screens.set_visible_child_name(screen)
        if screen == "page":
            self.view.grab_focus()  # a badge reader types into the page

    def _decide(
        self, _: WebKit2.WebView, decision: WebKit2.PolicyDecision, kind: WebKit2.PolicyDecisionType
    ) -> bool:
        if kind == WebKit2.PolicyDecisionType.RESPONSE:
            # A download, a PDF or a bare picture would leave no way back.
            is_allowed = decision.get_response().get_mime_type() == "text/html"
        else:
            address = decision.get_navigation_action().get_request().get_uri()
            is_this_window = kind == WebKit2.PolicyDecisionType.NAVIGATION_ACTION
            is_allowed = is_this_window and address.startswith(self._home)
        if is_allowed:
            decision.use()
        else:
            decision.ignore()
        return True

    def _load_changed(self, _: WebKit2.WebView, event: WebKit2.LoadEvent) -> None:
        if event == WebKit2.LoadEvent.COMMITTED:
            self._show("page")

    def _load_failed(
        self, _: WebKit2.WebView, event: WebKit2.LoadEvent, address: str, error: GLib.Error
    ) -> bool:
        is_overtaken = error.matches(WebKit2.NetworkError.quark(), WebKit2.NetworkError.CANCELLED)
        is_ignored = error.domain == GLib.quark_to_string(WebKit2.PolicyError.quark())
        has_a_page = self.screens.get_visible_child_name() != "waiting"
        if not (has_a_page and (is_overtaken or is_ignored)):
            self._retry()
        return True

    def _end_if_hung(self) -> bool:
        """WebKit's own check waits for input, and meanwhile an old grade would stay showing."""
        if self._is_answer_due:
            self._is_answer_due = False
            self.view.terminate_web_process()
        elif self.screens.get_visible_child_name() == "page":
            self._is_answer_due = True
            self.view.evaluate_javascript("0", -1, None, None, None, self._answered)
        return GLib.SOURCE_CONTINUE

    def _answered(self, *_: object) -> None:
        self._is_answer_due = False

    def _retry(self) -> None:
        self._show("waiting")
        if not self._is_retry_due:
            self._is_retry_due = True
            GLib.timeout_add(RETRY_MS, self._go_home)

    def _go_home(self) -> bool:
        # Never a reload, which could send a form twice.
        self._is_retry_due = False
        self.view.load_uri(self._home)
        return GLib.SOURCE_REMOVE

    def _choose(self, _: WebKit2.WebView, request: WebKit2.FileChooserRequest) -> bool:
        self.chooser.open(request)
        self._show("chooser")
        return True
