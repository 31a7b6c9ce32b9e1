"""Deep Secure Encoding: a face, a random code, and its SHA-256 hash."""
