"""`revoca serve`: a run over HTTP, with API keys, limits on attempts, and a console."""
