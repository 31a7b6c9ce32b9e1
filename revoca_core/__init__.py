"""What every scheme shares: the pipeline's interfaces and parts, data sets, metrics, keys and storage."""
