"""What clinicians have taught, and how it reaches a workstation or a hub."""
