"""The arrays that trees are fitted on and scored on, and the blocks that their dates form."""
