"""The work behind each call, from its form to its reply."""
