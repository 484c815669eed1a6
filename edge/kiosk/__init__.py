"""The window that shows the pages on an attached touchscreen."""
