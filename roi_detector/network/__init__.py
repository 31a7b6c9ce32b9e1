"""The Faster R-CNN."""
