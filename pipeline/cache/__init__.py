"""The cache of computed tables, and what decides which are current. It names no asset."""
