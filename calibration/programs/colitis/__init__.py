"""Training, refining and evaluating the grader of ulcerative colitis."""
