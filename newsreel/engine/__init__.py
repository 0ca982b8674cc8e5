"""The engine: events in, lists out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from newsreel.engine.engine import Engine

__all__ = ["Engine"]


def __getattr__(name: str) -> Any:
    # The recommenders import this package's parts, and the engine imports the recommenders.
    if name != "Engine":
        raise AttributeError(name)
    from newsreel.engine.engine import Engine

    return Engine
