"""From raw features and returns to a model's inputs and weights."""
