"""Error rates, thresholds and linkability, from scores."""
