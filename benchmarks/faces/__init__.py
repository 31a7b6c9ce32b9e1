"""The parts of `face.py`."""
