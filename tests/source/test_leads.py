from importlib.resources import files

import pytest

from fixwright.source.definitions import code_files, references
from fixwright.source.leads import Leads, names_in
from tests.support.projects import tree_of

TILL = """\
class Till:
    def total(self):
        return rounded(sum(self.prices))

    def open(self):
        return True
"""
FILES = {
    **{f"locale/{n}/messages.po": "" for n in range(34)},
    **{f"aisle_{n}.py": "def stock():\n    return 1\n" for n in range(200)},
    "logo.png": "",
    "shop/deep/down/till.py": TILL,
    "shop/deep/down/money.py": "def rounded(pence):\n    # rounded to a coin\n    return pence\n",
    "node_modules/till.js": "function Till() {}\n",
    "tests/test_till.py": "from till import Till\n\ndef test():\n    assert Till().total\n",
}


def leads(text, **more):
    return Leads(tree_of(FILES | more), text)


def test_only_words_that_are_written_as_code_are_names():
    report = "The first total() of a Till is off; see shop.round, `one`, max_fee and openTill."

    assert names_in(report) == ["total", "Till", "shop", "round", "one", "max_fee", "openTill"]
    assert names_in("a cachedmethod-like call of mock()") == ["mock", "cachedmethod"]


def test_the_file_that_the_report_points_to_is_listed_first_however_deep_it_lies():
    listing = list(leads("Till().total is wrong, and so is ghost().").listing())

    assert listing[0] == "shop/deep/down/till.py 6"
    assert listing[-1].startswith("Also: locale/ (34), ")


def test_a_name_is_located_with_its_source_and_the_test_beside_it():
    found = leads("Till.total is wrong.")

    assert next(found.names()) == "Till.total is at shop/deep/down/till.py 2-3"
    assert "rounded(sum" in found.source(found.best[0])
    assert list(found.nearest_test()) == [("tests/test_till.py", n, m) for n, m in ((1, 1), (3, 4))]


def test_a_report_with_no_names_is_followed_by_its_rare_words():
    assert [each.name for _, each in leads("half a coin is lost from the pence").best] == [
        "rounded"
    ]


def test_the_innermost_frame_outweighs_outer_ones_and_other_definitions_of_its_name():
    outer = 'File "/srv/shop/deep/down/till.py", line 3, in total'
    trace = f'{outer}\nFile "/srv/aisle_150.py", line 2, in stock'

    assert leads(trace).best[0][0] == "aisle_150.py"


def test_of_a_class_too_long_to_send_the_likeliest_method_is_sent():
    long = TILL + "".join(f"\n    def m{n}(self):\n        return {n}\n" for n in range(300))

    found = leads("The sum of a Till is off.", **{"shop/deep/down/till.py": long})

    assert [each.name for _, each in found.best] == ["Till.total"]


def test_references_name_the_definition_that_holds_them_and_leave_out_comments():
    assert list(references(code_files(tree_of(FILES)), "money.rounded")) == [
        "shop/deep/down/money.py",
        "  1 in rounded: def rounded(pence):",
        "shop/deep/down/till.py",
        "  3 in Till.total: return rounded(sum(self.prices))",
    ]


def test_a_line_that_the_report_quotes_outweighs_a_name_that_it_uses():
    source = "def pay(card):\n    limit = card.limits[card.kind]\n"
    report = "Till.open() breaks here:\r\n\r\n  limit = card.limits[card.kind]\r\n"

    assert [each.name for _, each in leads(report, **{"a.py": source}).best][:2] == [
        "pay",
        "Till.open",
    ]


@pytest.mark.parametrize("name", ["middleware.py", "middleware.cjs"])
def test_fixwright_s_own_middleware_is_no_lead(name):
    tree = tree_of({name: files("fixwright").joinpath(name).read_text(), "till.py": TILL})

    assert Leads(tree, "request.body, result.status and the caller").files == ["till.py"]
