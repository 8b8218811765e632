import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.tree import lines_of
from fixwright.source.definitions import definitions

PYTHON = """\
try:
    import fast
except ImportError:
    def speed():
        return 1

class Till:
    @property
    def total(self):
        return 1
"""
GO = """\
package shop

// Total adds it up.
func (t *Till) Total(
\tvat int,
) int {
outer:
\tfor {
\t}
}

type Till struct{ n int }
"""
SCRIPT = """\
/** Rounds. */
export function round(n) {
  if (n) {
    return 1
  }
}
const RATE = 3
class Till {
  total(vat) {
    return 1
  }
}
Till.prototype.open = function () {
}
"""


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.py", PYTHON, [("speed", 4, 5), ("Till", 7, 10), ("Till.total", 8, 10)]),
        ("a.go", GO, [("Till.Total", 3, 10), ("Till", 12, 12)]),
        (
            "a.js",
            SCRIPT,
            [
                *[("round", 1, 6), ("RATE", 7, 7), ("Till", 8, 12)],
                *[("Till.total", 9, 11), ("Till.open", 13, 14)],
            ],
        ),
        ("old.py", "def f():\n    print 1\n\nx = 1\n", [("f", 1, 2)]),
    ],
    ids=["python", "go", "javascript", "unparsable"],
)
def test_each_definition_has_its_lines(path, text, expected):
    assert [(each.name, each.start, each.end) for each in definitions(path, text)] == expected


@given(st.lists(st.sampled_from(lines_of(PYTHON + GO + SCRIPT))), st.sampled_from(["a.py", "a.js"]))
def test_any_jumble_of_lines_gives_ranges_inside_the_file(lines, path):
    for each in definitions(path, "".join(lines)):
        assert 1 <= each.start <= each.end <= len(lines)
