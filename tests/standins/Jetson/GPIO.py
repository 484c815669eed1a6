"""Jetson.GPIO, with wires that a test can drive."""

BOARD, OUT, IN, LOW, HIGH, BOTH = 10, 0, 1, 0, 1, 33

_mode = None
_directions, _callbacks, _levels = {}, {}, {}


def _require(channel, *directions):
    if _directions.get(channel) not in directions:
        raise RuntimeError("You must setup() the GPIO channel first")


def setmode(mode):
    global _mode
    _mode = mode


def setup(channels, direction, initial=None):
    if _mode is None:
        raise RuntimeError("Please set pin numbering mode")
    _directions[channels] = direction
    _levels.setdefault(channels, HIGH)
    if direction == OUT:
        _levels[channels] = initial


def input(channel):
    _require(channel, IN, OUT)
    return _levels[channel]


def output(channels, values):
    _require(channels, OUT)
    _levels[channels] = values


def add_event_detect(channel, edge, callback=None):
    _require(channel, IN)
    _callbacks[channel] = callback


def cleanup(channel=None):
    _directions.pop(channel, None)
    _callbacks.pop(channel, None)


def _drive(channel, level):
    _levels[channel] = level
    if callback := _callbacks.get(channel):
        callback(channel)
