"""Keys, sealing, and the keyed streams that codes and projections are drawn from."""
