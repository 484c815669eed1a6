"""How the shipped colitis bundle is trained and measured."""
