"""The pipeline's last part, the vault, and the forms in which things are stored in it."""
