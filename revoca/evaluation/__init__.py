"""Measures a run: its error rates, and its protection."""
