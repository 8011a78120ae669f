"""The charts, by subject. `catalog` names them all."""
