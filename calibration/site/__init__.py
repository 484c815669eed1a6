"""Learn a video processor's screen."""
