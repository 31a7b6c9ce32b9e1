"""Tests of a picture that look at its pixels alone, and the flaws that they learn from."""
