"""The button, the foot pedal and the status light."""
