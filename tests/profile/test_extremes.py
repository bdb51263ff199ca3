from datetime import date, datetime

import pytest
from warehouse import save


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_extreme_integers_and_dates_reach_the_output(project, cli, name):
    dues = [date.min, date.max, date(2025, 1, 1)]
    path = save(project.folder / name, [{"big": 2**53 + 1 + 2 * n, "due": dues[n % 3]} for n in range(50)])
    big, due = project.profile(path).tables[0].columns
    assert (big.min, big.max, due.min, due.max) == (2**53 + 1, 2**53 + 99, datetime(1, 1, 1), datetime(9999, 12, 31))
    told = cli("profile", path).out
    assert "9007199254740993 to 9007199254741091" in told
    assert "0001-01-01 to 9999-12-31" in told
