import pytest

from fixwright.domain.errors import Refusal
from fixwright_tools.workspace.sandbox import open_bench
from fixwright_tools.workspace.search import search_for_repair
from tests.support.parts import require
from tests.tools.workspace.search.services import traffic


@pytest.fixture
def bench_for(cache):
    def opened(tree, profile):
        try:
            return open_bench(tree, profile, cache=cache)
        except Refusal as refusal:
            require(refusal.code != "no_sandbox", f"a sandbox: {refusal}")
            raise

    return opened


@pytest.fixture
def search(bench_for):
    def searched(tree, profile, requests, earlier=None):
        bench = bench_for(tree, profile)
        replay_set = traffic(bench, tree, profile, requests, earlier)
        return search_for_repair(bench, tree, profile, replay_set)

    return searched
