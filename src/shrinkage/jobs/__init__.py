"""From a recipe and data to a model, a comparison or a stable selection."""
