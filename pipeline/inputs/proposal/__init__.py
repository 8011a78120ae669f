"""The first draft of a study file, which `panelgrove init` proposes from data files."""
