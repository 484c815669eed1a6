"""What looks after a box: installing engines, checks and background jobs."""
