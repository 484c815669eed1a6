"""The bundle that ships, and that runs until another is installed."""

import json
from pathlib import Path

STARTER = Path(__file__).with_name("starter")
STARTER_PROGRAM: str = json.loads((STARTER / "manifest.json").read_bytes())["program"]
