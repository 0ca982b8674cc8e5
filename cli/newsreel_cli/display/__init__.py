"""What a person sees of a run in the terminal."""

from newsreel_cli.display.run import RunDisplay

__all__ = ["RunDisplay"]
