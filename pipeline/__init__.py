"""Which characteristics predict returns, in which regimes and for which firms."""

from panelgrove.numerics.kernels import provide_cache

provide_cache()


def __getattr__(name: str) -> str:
    """`__version__` is read when it is asked for, since finding it would slow every command."""
    if name != "__version__":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib.metadata import version

    return version("panelgrove")
