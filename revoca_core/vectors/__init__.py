"""The scheme "vectors": features of any trait, which the user has worked out already."""
