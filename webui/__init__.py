"""The touchscreen: a Flask app with Jinja pages and little JavaScript."""
