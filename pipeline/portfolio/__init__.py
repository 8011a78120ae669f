"""What a signal earns: weights, costs and performance, for features and models alike."""
