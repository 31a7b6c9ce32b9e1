"""Looking after a run that is in use: copying it, forgetting people, and granting access to the service."""
