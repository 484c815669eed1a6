"""From frames to a score: plain logic over arrays and timestamps."""
