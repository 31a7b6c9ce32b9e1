"""A Faster R-CNN that finds knuckles and nails, and the geometry that turns its boxes into fingers."""
