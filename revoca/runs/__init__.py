"""A run in its vault: what is stored, how it is sealed, and the decisions that are made from it."""
