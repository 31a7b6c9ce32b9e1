"""Reads and writes labelled photos in the YOLO layout."""
