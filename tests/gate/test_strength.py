import pytest

from fixwright.gate.split import split
from fixwright.gate.strength import hunks, special_cases
from fixwright.languages.python.pytest_runner import Pytest
from fixwright.languages.text_files import is_prose
from tests.support.projects import changed, profile_of, tree_of

SOURCE = "import os\n\n__version__ = '1'\n\ndef size(n):\n    unit = 'kB'\n    return n * n\n"
TEST = "def test_size():\n    assert size(37) == '74 kB' != 'kB'\n"


def change_of(old, new):
    base = tree_of(old)
    return split(base, changed(base, new), Pytest(base, profile_of()))


def test_imports_types_versions_and_comments_are_no_hunks():
    tidied = "import re\n\n__version__ = '2'\n\ndef size(n: int):\n    unit = 'kB'\n    return n\n"
    old = {"a.py": SOURCE, "b.js": "// one\nlet a = 1\nlet b = 1\n"}
    new = {"a.py": tidied, "b.js": "// two\nlet a = 1\nlet b = 2\n", "a.pyi": "n: int\n"}

    assert [hunk.place for hunk in hunks(change_of(old, new))] == ["a.py:7", "b.js:3"]


def test_edits_a_few_lines_apart_are_one_hunk():
    old = [f"{name} = 1\n" for name in "abcdefghij"]
    new = [line.replace("1", "2") if line[0] in "aej" else line for line in old]

    first, second = hunks(change_of({"a.py": "".join(old)}, {"a.py": "".join(new)}))

    assert (first.place, second.place) == ("a.py:1", "a.py:10")
    assert first.without["a.py"].text == "".join([*old[:9], "j = 2\n"])


@pytest.mark.parametrize(
    ("before", "after", "lines_between", "count"),
    [
        ("keys = []\n", "keys.append(newest)\n", 5, 1),
        ("keys = []\n", "keys.append(newest)\n", 11, 2),
        ("keys = []\n", "keys.append(oldest)\n", 5, 2),
        ("keys = [other]\n", "keys.append(newest)\n", 5, 2),
    ],
)
def test_the_two_ends_of_a_short_move_are_one_hunk(before, after, lines_between, count):
    between = "".join(f"n{n} = 1\n" for n in range(lines_between))
    old, new = "keys = [newest]\n" + between, before + between + after

    assert len(hunks(change_of({"a.py": old}, {"a.py": new}))) == count


@pytest.mark.parametrize(
    ("path", "added", "is_fitted"),
    [
        ("a.py", "fitted = n == 37\n", True),
        ("a.py", "fitted = n in (5, 37)\n", True),
        ("a.py", "general = n > 37\n", False),
        ("a.py", "its_own_word = unit == 'kB'\n", False),
        ("a.js", "if (n === 37) return 74\n", True),
        ("a.js", "if (n === 38) return 37\n", False),
    ],
)
def test_a_comparison_with_a_new_tests_value_is_a_caution(path, added, is_fitted):
    change = change_of({path: SOURCE}, {path: SOURCE + added, "test_a.py": TEST})

    said = [f"37 at {path}:8" in note.message for note in special_cases(change, [])]

    assert said == [True] * is_fitted


def test_the_values_of_a_test_that_already_failed_count_too():
    change = change_of({"a.py": SOURCE, "test_a.py": TEST}, {"a.py": SOURCE + "n == 37\n"})

    (note,) = special_cases(change, ["test_a.py::test_size"])

    assert (note.code, "37 at a.py:8" in note.message) == ("special_case", True)


def test_text_that_a_program_may_read_is_source():
    prose = ["CHANGES.txt", "GUIDE.md", "lib/README.md", "docs/a/b.rst", "news/12.bugfix"]
    source = ["shop/prompt.md", "words.txt", "docs/conf.py", "history.py", "news/feed.py"]

    assert list(filter(is_prose, prose + source)) == prose


def test_a_file_that_only_moved_is_no_hunk():
    assert hunks(change_of({"a.py": SOURCE}, {"a.py": None, "b.py": SOURCE})) == []
