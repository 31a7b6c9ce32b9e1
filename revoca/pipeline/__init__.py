"""Joins a finder, an encoder and a protector, and names the schemes that choose them."""
