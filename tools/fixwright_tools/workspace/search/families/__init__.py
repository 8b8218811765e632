"""The kinds of edit, and the order in which they are tried.

A family is one function from a site to the edits that it can make there. To add a kind of edit,
write such a function and give it a cost below.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from fixwright_tools.workspace.search.candidate import Candidate
from fixwright_tools.workspace.search.families import (
    constants,
    guards,
    moves,
    operators,
    synthesis,
    variables,
)
from fixwright_tools.workspace.search.site import Site
from fixwright_tools.workspace.search.splices import Splice

DOUBT = 8
"""The cost that a statement with no suspicion adds, against the most suspicious one."""


class Family(NamedTuple):
    kind: str
    cost: float
    edits: Callable[[Site], Iterator[list[Splice]]]


FAMILIES = (
    Family("boundary", 1, operators.boundaries),
    Family("operand-dropping", 1, operators.dropped_operands),
    Family("operator", 1.5, operators.other_operators),
    Family("operator", 1.5, operators.opposites),
    Family("wrapping", 1.5, synthesis.roundings),
    Family("operand-dropping", 2, operators.dropped_calls),
    Family("argument-order", 2, variables.swapped_arguments),
    Family("regrouping", 2, moves.moved_terms),
    Family("statement", 2.5, moves.out_of_loops),
    Family("statement", 2.5, moves.applied_later),
    Family("synthesised", 2.5, synthesis.longer_lists),
    Family("constant", 2.5, constants.near_constants),
    Family("variable", 3, variables.other_variables),
    Family("variable", 3, variables.other_members),
    Family("constant", 3.5, constants.stated_constants),
    Family("boundary", 4, constants.off_by_one),
    Family("synthesised", 4, synthesis.more_arguments),
    Family("statement", 4.5, moves.reordered),
    Family("wrapping", 5, synthesis.wrappings),
    Family("guard", 5.5, guards.narrower_conditions),
    Family("guard", 6, guards.early_exits),
    Family("synthesised", 6, synthesis.added_terms),
    Family("synthesised", 7, synthesis.bounds),
    Family("statement", 7, moves.removed),
    Family("guard", 8, guards.comparisons),
    Family("synthesised", 10, synthesis.new_expressions),
)


def candidates(sites: Sequence[Site]) -> Iterator[Candidate]:
    """Every edit at every site, cheapest first, each made only when it is asked for."""
    order = [
        (family.cost + DOUBT * (1 - site.suspicion), site, family)
        for site in sites
        for family in FAMILIES
    ]
    seen: set[tuple[Splice, ...]] = set()
    for cost, site, family in sorted(order, key=lambda entry: entry[0]):
        function = site.function.name if site.function else None
        for splices in map(tuple, family.edits(site)):
            if splices not in seen:
                seen.add(splices)
                line = site.statement.lineno
                yield Candidate(family.kind, site.module.path, line, function, splices, cost)
