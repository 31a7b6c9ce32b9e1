"""What BioHash, IoM and MLP-Hash share: each hashes a unit under a token, and compares hashes."""
