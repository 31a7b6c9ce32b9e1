"""The pipeline's first part: from a picture to upright regions."""
