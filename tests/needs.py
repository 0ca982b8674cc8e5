"""What a test needs beyond Python packages."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("NEWSREEL_TEST_DATA", ROOT.parent / "shared")).resolve()


def need(present, reason):
    """Skip for want of a program or data; with NEWSREEL_TEST_STRICT set, as in CI, fail instead."""
    if not present:
        (pytest.fail if os.environ.get("NEWSREEL_TEST_STRICT") else pytest.skip)(reason)
