"""The GStreamer pipeline from the capture card to the monitor."""
