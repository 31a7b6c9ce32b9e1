"""FDFNet and BioHash: knuckles and nails as revocable bit strings."""
