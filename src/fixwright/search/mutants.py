"""The search's likeliest edits, made to a fix's own lines, for the gate to try its tests with."""

import ast
from collections.abc import Iterator
from itertools import islice

from fixwright.domain.text import one_line
from fixwright.domain.tree import text_at
from fixwright.gate.behaviour import Mutant
from fixwright.gate.behaviour.places import new_lines
from fixwright.languages.protocol import Change
from fixwright.search.generate import candidates
from fixwright.search.source.module import modules_of
from fixwright.search.source.site import Site, own_expressions

COSTLIEST = 2.5
"""A slip that a person might make, such as a boundary, an operator or a constant."""
EDITS_READ = 200


def mutants_of(change: Change) -> Iterator[Mutant]:
    """Each line has its first edit before any has its second."""
    modules = modules_of(change.candidate, change.candidate.keys() & set(change.source_files))
    new = {path: new_lines(change.base, change.candidate, path) for path in sorted(modules)}
    sites = [
        Site(modules[path], node)
        for path in new
        for node in ast.walk(modules[path].root)
        if isinstance(node, ast.stmt)
        and any(each.lineno in new[path] for each in own_expressions(node))
    ]
    edits = [
        each
        for each in islice(candidates(sites), EDITS_READ)
        if each.cost <= COSTLIEST
        and modules[each.path].line_at(each.marked[0].start) in new[each.path]
    ]
    turns = [sum(e.place == each.place for e in edits[:at]) for at, each in enumerate(edits)]
    for _, edit in sorted(zip(turns, edits, strict=True), key=lambda pair: pair[0]):
        tree = edit.applied_to(change.candidate)
        lines = text_at(tree, edit.path).split("\n")
        if edited := new_lines(change.candidate, tree, edit.path):
            line = min(edited)
            yield Mutant(f"{edit.path}:{line}", one_line(lines[line - 1], 160), tree)
