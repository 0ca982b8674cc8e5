"""What a live test is: its arms, and the rules by which they are compared."""

from dataclasses import dataclass

from newsreel.live.arms import CONTROL, Arm, Assignment
from newsreel.settings import Feedback, Settings


@dataclass(frozen=True, kw_only=True)
class Setup:
    arms: tuple[Arm, ...]
    assign: Assignment = "reader"
    feedback: Feedback = "all"
    # The length of a list whose request names none.
    k: int = 6
    timezone: str = "UTC"

    @property
    def settings(self) -> Settings:
        recommenders = tuple(arm.label for arm in self.arms if arm.label != CONTROL)
        return Settings(recommenders=recommenders, k=self.k, timezone=self.timezone, feedback=self.feedback)
