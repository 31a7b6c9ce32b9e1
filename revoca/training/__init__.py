"""Trains networks, and sets thresholds."""
