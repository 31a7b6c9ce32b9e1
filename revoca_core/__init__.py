"""What the schemes share: images, data sets, the training loop, metrics, keys and the vault."""
