"""A fuzzy commitment: a random code is bound to the features, and only a slow hash of it is kept."""
