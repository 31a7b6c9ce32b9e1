"""Section 3.3: DSE's protector, which hashes the codes that the network gives."""
