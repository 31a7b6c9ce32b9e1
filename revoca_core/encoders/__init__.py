"""The pipeline's second part: from regions to vectors."""
