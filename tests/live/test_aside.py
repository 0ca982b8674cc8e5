import os
import time
from contextlib import closing
from pathlib import Path

import pytest

from newsreel.errors import NewsreelError
from newsreel.live.aside import Aside


def test_the_call_runs_in_another_process():
    with closing(Aside(os.getppid)) as aside:
        assert aside.result() == os.getpid()


def test_a_failure_comes_back_with_its_cause(tmp_path):
    with (
        closing(Aside(Path.stat, tmp_path / "missing")) as aside,
        pytest.raises(NewsreelError, match="missing"),
    ):
        aside.result()


def test_closing_ends_the_call():
    aside = Aside(time.sleep, 3600)
    aside.close()
    assert aside.is_done
