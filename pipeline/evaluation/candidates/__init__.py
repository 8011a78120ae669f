"""Whether a signal adds anything to what is known."""
