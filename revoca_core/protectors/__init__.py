"""The pipeline's third part: from vectors and a token to a template, and from templates to scores."""
