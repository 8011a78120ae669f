"""Characteristics from daily prices."""
