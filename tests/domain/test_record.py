import pytest
from pydantic import ValidationError

from fixwright.domain.record import Record, explain


class Numbers(Record):
    all: list[int]


@pytest.mark.parametrize(
    ("count", "ending"),
    [(20, "as an integer"), (23, "as an integer; and 3 more"), (10_001, "10,001 fields are wrong")],
)
def test_an_explanation_of_many_faults_is_short_and_says_how_many_it_leaves_out(count, ending):
    with pytest.raises(ValidationError) as raised:
        Numbers(all=["x"] * count)

    assert explain(raised.value).endswith(ending)
    assert "all.20" not in explain(raised.value)
