"""The source tool, called as the repair agent within a real case."""

from contextlib import ExitStack, nullcontext

import pytest

from fixwright.capabilities.source import (
    ListFiles,
    OutlineFile,
    ReadContract,
    ReadFile,
    ReadHistory,
    SearchCode,
    TakeSnapshot,
)
from fixwright.domain.errors import Refusal
from fixwright.forges import mirror_for
from fixwright.mesh.component import Component
from fixwright.mesh.tokens import Scope
from tests.support.garage import DEFECT, FILES, FIX


@pytest.fixture
def start(garage):
    """Runs the service with our own stand-in for the repair agent, and gives its `ask`."""
    nodes, repair = [], Component("repair")
    repair.background(lambda node: nullcontext(nodes.append(node)))
    with ExitStack() as stack:

        def begin(**profile):
            garage.write_profile(replay=None, **profile)
            stack.enter_context(garage.maintained(without=["repair"], extra=[repair]))
            scope = Scope(case=garage.ended()["id"])
            return lambda ask: nodes[0].mesh.ask(ask, scope)

        yield begin


def refusal(ask, request):
    with pytest.raises(Refusal) as caught:
        ask(request)
    return caught.value.code, str(caught.value)


def test_a_later_commit_that_holds_the_fix_is_never_shown(garage, start):
    ask = start()
    later = garage.commit(
        {"garage/fees.py": FILES["garage/fees.py"].replace(DEFECT, FIX), "NEW": "x"}
    )
    mirror_for(garage.node.trust.profile("garage"), garage.cache / "source").fetch()

    assert DEFECT in ask(ReadFile(path="garage/fees.py")).text
    assert ask(SearchCode(pattern="voucher$")).text == ""
    assert "NEW" not in ask(ListFiles()).text
    assert later[:7] not in ask(ReadHistory()).text
    assert refusal(ask, ReadHistory(commit=later))[0] == "not_found"
    assert refusal(ask, TakeSnapshot(commit=later))[0] == "forbidden"
    assert f"+    return {DEFECT}" in ask(ReadHistory(commit=garage.serving[:8])).text


def test_files_are_read_by_range_searched_and_outlined(garage, start):
    garage.commit({"garage/long.py": "".join(f"N{n} = {n}\r\n" for n in range(1, 501))})
    ask = start()

    assert ask(ReadFile(path="garage/long.py", start=2, end=3)).text == "N2 = 2\nN3 = 3\n"
    assert ask(ReadFile(path="garage/long.py")).lines == "1-400 of 500"
    assert ask(SearchCode(pattern="^RATE", under="garage")).text == "garage/fees.py:1:RATE = 300"
    assert ask(SearchCode(pattern="^N[0-9]")).omitted == 350
    assert (
        ask(OutlineFile(path="garage/fees.py")).text == "1-1: RATE =\n4-5: def fee(hours, voucher)"
    )
    assert refusal(ask, ReadFile(path="garage/fee.py"))[1].endswith("Did you mean garage/fees.py?")
    assert ask(SearchCode(pattern="--open-files-in-pager=touch x")).text == ""


def test_reading_stays_inside_the_services_root(garage, start):
    ask = start(root="garage")

    assert ask(ListFiles()).text == "__init__.py 0\nfees.py 5"
    assert ask(SearchCode(pattern="300")).text == "fees.py:1:RATE = 300"
    assert refusal(ask, SearchCode(pattern="300", under="../tests"))[0] == "forbidden"
    assert refusal(ask, ReadFile(path="../CONTRACT.md"))[0] == "not_found"


def test_the_contract_is_pinned_apart_from_the_base(garage, start):
    garage.git("tag", "v1")
    garage.commit({"CONTRACT.md": "Anything goes.\n"})

    assert start(contract={"revision": "v1"})(ReadContract(about="")).text == FILES["CONTRACT.md"]


@pytest.mark.guarantee
@pytest.mark.slow
def test_no_piece_of_a_credential_in_source_is_shown(garage, start):
    line, edge = "Zk9x" * 16, "PRIVATE KEY-----"
    signer = f'KEY = """-----BEGIN {edge}\n{line}\n{line}\n-----END {edge}"""\nAFTER = 1\n'
    garage.commit({"garage/signer.py": signer, "garage/far.py": f"{'#' * 205} ghp_{'Zk9x' * 9}\n"})
    ask = start()

    middle = ask(ReadFile(path="garage/signer.py", start=2)).text
    found = ask(SearchCode(pattern="Zk9x")).text

    assert ("AFTER = 1" in middle, len(found.splitlines())) == (True, 3)
    assert "Zk9x" not in middle + found
