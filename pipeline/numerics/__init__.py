"""Array arithmetic and threads, for every part of the research."""
