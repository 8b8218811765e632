from hypothesis import given
from hypothesis import strategies as st

from fixwright.source.guides import CONTRACT_CHARACTERS, contract_about, shortened

FILLER = "The service keeps to this in every case. " * 25
TOPICS = "refunds", "vouchers", "permits", *(f"topic {n}" for n in range(27))
CONTRACT = "Money is in pence.\n\n" + "".join(f"## POST /{t}\n{FILLER}\n\n" for t in TOPICS)


def test_a_long_guide_keeps_what_bears_on_a_change_and_says_that_it_is_an_extract():
    guide = "Fork it first.\n\n" * 50 + "Add a line to the changelog.\n\nThanks!"

    kept = shortened("CONTRIBUTING.md", guide, 100)

    assert (kept.lines, kept.text) == ("an extract", "Add a line to the changelog.")


def test_an_extract_has_whole_paragraphs_and_the_changelogs_before_any_other():
    tests, notes = "Run all of the tests, twice.", "Add a line to the changelog."
    guide = f"## Tests\n\n{tests}\n\nKeep to the style of the rest.\n\n{notes}"

    assert shortened("CONTRIBUTING.md", guide, 60).text == f"{tests}\n\n{notes}"


def test_of_a_long_contract_the_opening_and_the_operations_part_are_kept():
    text, omitted = contract_about(CONTRACT, "POST /vouchers request.hours")

    assert len(CONTRACT) > 30_000
    assert text == f"Money is in pence.\n\n## POST /vouchers\n{FILLER}\n\n"
    assert (len(omitted), omitted[0]) == (29, "## POST /refunds")


def test_an_operations_subsections_go_with_it_and_can_be_told_from_anothers():
    contract = "Money is in pence.\n\n" + "".join(
        f"# {name}\n\n## Rules\nThe limit is {n}. {FILLER * 2}\n"
        for n, name in enumerate(("Orders", "Refunds", "Quotes"))
    )

    text, omitted = contract_about(contract, "refunds")

    assert [f"limit is {n}" in text for n in range(3)] == [False, True, False]
    assert omitted == ["# Orders", "# Orders > ## Rules", "# Quotes", "# Quotes > ## Rules"]
    assert "limit is 2" in contract_about(contract, omitted[-1])[0]


def test_a_short_contract_is_whole():
    assert contract_about("# A\none\n# B\ntwo\n", "one") == ("# A\none\n# B\ntwo\n", [])


@given(st.text(), st.sampled_from([CONTRACT, CONTRACT.replace("## ", ""), "\n" * 6_000 + "a"]))
def test_any_words_give_a_bounded_part_in_the_contracts_own_order(about, contract):
    text, _ = contract_about(contract, about)

    lines = iter(contract.split("\n"))
    assert 0 < len(text) <= CONTRACT_CHARACTERS
    assert all(line in lines for line in text.split("\n") if line)


def test_a_part_that_was_left_out_can_be_asked_for_in_any_script():
    contract = "".join(f"## {name}\n{FILLER * 3}\n" for name in ("Скидки", "1.2", "1.3", "返品"))

    for heading in contract_about(contract, "nothing")[1]:
        assert heading + "\n" in contract_about(contract, heading)[0]
