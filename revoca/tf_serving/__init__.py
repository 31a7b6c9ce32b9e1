"""The export for TF Serving, and the client that uses it."""
