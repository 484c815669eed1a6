"""Ulcerative colitis: the Mayo endoscopic subscore of white-light colonoscopy."""
