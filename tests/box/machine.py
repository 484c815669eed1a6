"""A QEMU machine with two screens, a pedal, a keyboard and USB sockets, and no network."""

import base64
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import cv2

MONITOR = 1024, 640  # between 4:3 and 16:9, so that either shape needs borders
KIOSK = 1024, 600
TABLET_RANGE = 0x7FFF
# With AVX2 emulated, OpenCV and WebKit crash.
PROCESSORS = {"tcg": "max,-avx2", "kvm": "host"}
QUICKER = "tsc=reliable mitigations=off"  # any other clock is very slow to read
DEVICES = (
    "virtio-blk-pci,drive=disk",
    "virtio-rng-pci",
    "virtio-serial-pci",
    "virtserialport,chardev=shell,name=shell",
    "virtio-gpu-pci,id=kiosk,addr=0x10,xres={},yres={}".format(*KIOSK),
    "bochs-display,id=monitor,addr=0x11,xres={},yres={}".format(*MONITOR),
    "qemu-xhci,p2=8,p3=8",
    # QEMU sends input by screen, so each keyboard is tied to one.
    "usb-kbd,serial=pedal,display=monitor",
    "virtio-keyboard-pci,display=kiosk",
    "usb-tablet,display=kiosk",
)


class Machine:
    """Everything is reached through sockets in its folder, so it can outlive a test run."""

    def __init__(self, folder):
        self.folder = folder
        self.screenshots = folder / "screenshots"
        self.screenshots.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def _connected(self, name, seconds):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(seconds)
            connection.connect(str(self.folder / name))
            with connection.makefile("rw") as stream:
                yield stream

    def ask(self, command, **arguments):
        """Give QEMU itself a command."""
        with self._connected("qmp", 60) as stream:
            for name, given in (("qmp_capabilities", {}), (command, arguments)):
                print(json.dumps({"execute": name, "arguments": given}), file=stream, flush=True)
                answers = map(json.loads, stream)
                answer = next(each for each in answers if each.keys() & {"return", "error"})
                assert "error" not in answer, answer
        return answer["return"]

    def is_on(self):
        with suppress(OSError, StopIteration):
            return self.ask("query-status")["running"]
        return False

    def switch_on(self):
        accelerator = os.environ.get("BOX_ACCELERATOR", "tcg")
        options = {
            "-accel": accelerator,
            "-cpu": PROCESSORS[accelerator],
            "-smp": "2",
            "-m": "3G",
            "-machine": "q35",
            "-nic": "none",
            "-display": "none",
            "-kernel": "vmlinuz",
            "-initrd": "initrd.img",
            "-append": f"root=/dev/vda rw console=ttyS0 quiet {QUICKER}",
            "-drive": "id=disk,file=disk.img,format=raw,if=none,cache=unsafe",
            "-serial": "file:console.log",
            "-qmp": "unix:qmp,server=on,wait=off",
            "-chardev": "socket,id=shell,path=shell,server=on,wait=off",
            "-pidfile": "qemu.pid",
        }
        command = ["qemu-system-x86_64", "-nodefaults", "-daemonize"]
        for option in options.items():
            command += option
        for device in DEVICES:
            command += "-device", device
        subprocess.run(command, cwd=self.folder, check=True)
        self.run("true", seconds=600)

    def cut_power(self):
        """Whatever the machine has not yet written to its disk is lost."""
        with suppress(OSError, StopIteration):
            self.ask("quit")
        time.sleep(2)  # for the lock on the disk

    def attempt(self, script, seconds=300):
        """Run a script as root, and return its exit status and output."""
        tag = str(time.monotonic_ns())  # an answer to an abandoned script may still arrive
        with self._connected("shell", seconds) as stream:
            print(tag, base64.b64encode(script.encode()).decode(), file=stream, flush=True)
            answer = next(line for line in stream if line.startswith(tag))
        _, status, output = answer.split(" ")
        return int(status), base64.b64decode(output).decode(errors="replace").strip()

    def run(self, script, seconds=300):
        status, output = self.attempt(script, seconds)
        assert status == 0, f"{script}\n{output}"
        return output

    def look(self, screen):
        """Return what the "monitor" or the "kiosk" shows, as RGB."""
        dump = self.folder / "screen.ppm"
        self.ask("screendump", filename=str(dump), device=screen)
        picture = cv2.imread(str(dump))
        cv2.imwrite(str(self.screenshots / f"{screen}.png"), picture)
        return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)

    def _send(self, screen, kind, **data):
        self.ask("input-send-event", device=screen, events=[{"type": kind, "data": data}])

    def press_pedal(self):
        key = {"type": "qcode", "data": "b"}
        self._send("monitor", "key", key=key, down=True)
        time.sleep(1.5)
        self._send("monitor", "key", key=key, down=False)

    def type_key(self, code):
        """Down and up at once, since a key that a slow machine sees held would repeat."""
        key = {"type": "qcode", "data": code}
        events = [{"type": "key", "data": {"key": key, "down": down}} for down in (True, False)]
        self.ask("input-send-event", device="kiosk", events=events)
        time.sleep(0.3)

    def type_and_enter(self, text):
        """Type digits and small letters, as a badge reader does."""
        for code in [*text, "ret"]:
            self.type_key(code)

    def tap(self, x, y):
        self._send("kiosk", "abs", axis="x", value=int(x / KIOSK[0] * TABLET_RANGE))
        self._send("kiosk", "abs", axis="y", value=int(y / KIOSK[1] * TABLET_RANGE))
        for down in (True, False):
            time.sleep(1 if down else 0.1)  # the pointer must have arrived
            self._send("kiosk", "btn", button="left", down=down)

    @contextmanager
    def plugged_in(self, stick):
        name = stick.stem
        file = {"driver": "file", "filename": str(stick)}
        self.ask("blockdev-add", **{"node-name": name}, driver="raw", file=file)
        self.ask("device_add", driver="usb-storage", id=name, drive=name)
        try:
            yield
        finally:
            self.ask("device_del", id=name)
            time.sleep(1)
            self.ask("blockdev-del", **{"node-name": name})
