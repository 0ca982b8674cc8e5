"""How a family of recommenders describes its members."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from newsreel.engine.model import Model

NANNE = "Nanne (2017)"
DOYCHEV = "Doychev et al. (2015)"
BASELINE = "common baseline"


class Options(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A recommender's settings. Each field is annotated with its bounds and a description."""


@dataclass(frozen=True)
class Definition:
    name: str
    about: str
    source: str
    # Makes one publisher's model from the settings and the publisher's name.
    build: Callable[[Any, str], Model[Any]]
    options: type[Options] = Options
    # The optional columns that it reads. Without any of `needs`, it could only give empty lists.
    reads: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
