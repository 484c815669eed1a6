"""What runs on the box, and the command line."""
