import pytest
from click.testing import CliRunner

from newsreel_cli.main import main
from tests import expected


@pytest.mark.parametrize("case", expected.CASES)
def test_evaluate_gives_the_reference_figures(case, shared, tmp_path):
    result = CliRunner().invoke(main, ["evaluate", *expected.arguments(shared, case), "--out", str(tmp_path)])
    assert result.exit_code == 0, result.output
    expected.assert_matches(tmp_path / "daily.csv", shared, case)
