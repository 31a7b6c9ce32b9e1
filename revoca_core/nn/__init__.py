"""What the Keras models share: layers, recipes, the training loop, saving and conversion."""
