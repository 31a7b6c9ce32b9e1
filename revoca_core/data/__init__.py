"""Data sets on disk, their splits, and samples in memory."""
