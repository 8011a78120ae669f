"""The audit's tools: inputs whose future is replaced, and where two results first differ."""
