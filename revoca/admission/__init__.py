"""What pictures must pass before they enrol."""
