"""What a study keeps for good, and can never compute again: its holdout record and history."""
