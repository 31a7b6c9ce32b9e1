"""Care for the process that Revoca runs in: threads, forks and standard error."""
