"""From every form in which a caller has a picture to upright 8-bit pixels."""
