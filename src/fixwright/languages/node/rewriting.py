"""What the probes share: finding functions, editing source, and loading a script into Node.

Calls to a probe are put into the source before any compiler sees it. So no source map is needed,
and each call carries its place as the repository has it.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from fixwright.languages.crashes import Function
from fixwright.languages.syntax_trees import FUNCTIONS, Node
from fixwright.sandbox.environment import SCRATCH

ALL_FUNCTIONS = FUNCTIONS | {"generator_function_declaration"}
_NAMED_BY = {"variable_declarator": "name", "assignment_expression": "left", "pair": "key"}
_NAMED_BY |= {"field_definition": "property", "public_field_definition": "name"}

Edit = tuple[int, int, str]
"""The bytes from one offset to another, and what replaces them."""


def functions_under(root: Node) -> Iterator[tuple[Node, Function]]:
    for parent in root.walk():
        for node in (child for child in parent.children if child.kind in ALL_FUNCTIONS):
            name = node.text_of("name") or parent.text_of(_NAMED_BY.get(parent.kind, "-"))
            yield node, Function(name.rpartition(".")[2], node.line, node.last_line)


def rewritten(text: str, edits: Iterable[Edit], ending: str) -> bytes:
    """Edits at one offset are made in the order in which they come."""
    data = text.encode(errors="replace")
    pieces, at = [], 0
    for start, end, new in sorted(edits, key=lambda edit: edit[0]):
        pieces += [data[at:start], new.encode()]
        at = end
    whole = b"".join([*pieces, data[at:], ending.encode()])
    return b"// @ts-nocheck\n" + re.sub(rb"\A(\xef\xbb\xbf)?(#!.*)?", b"", whole)


def preloading(script: str, command: Sequence[str]) -> list[str]:
    option = f"--require {SCRATCH}/{script}"
    # The project's script may set the variable itself.
    words = (f"{w} {option}" if w.startswith("NODE_OPTIONS=") else w for w in command)
    return ["/bin/sh", "-c", 'NODE_OPTIONS="$NODE_OPTIONS $0" exec "$@"', option, *words]
