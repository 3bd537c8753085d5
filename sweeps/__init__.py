"""The `quicksense` command, and `load` and `redraw` for the folders that it writes."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .figures.writing import redraw
    from .runs.loading import Results, load

__all__ = ["Results", "load", "redraw"]


def __getattr__(name: str) -> Any:
    # The command imports this package first, and `--help` should not wait for JAX.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "redraw":
        from .figures.writing import redraw

        return redraw
    from .runs import loading

    return getattr(loading, name)
