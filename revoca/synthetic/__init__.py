"""Synthetic subjects for the demo, the notebooks and the tests. None is a real person."""
