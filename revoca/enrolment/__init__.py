"""The two ways in which a subject gets a template: directly, or by retraining the network."""
