"""Training data: overhead imagery, model-made labels, the generated town and augmentation."""
