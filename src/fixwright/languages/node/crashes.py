"""JavaScript's part in the proof of a crash: installing the probe, and reading its handlers."""

import json
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files

from fixwright.domain.tree import Entry, Tree, text_at
from fixwright.languages.crashes import (
    HOUSEKEEPING_NAME,
    PLAIN_ERROR,
    REPLY_FUNCTION,
    Action,
    CrashProbe,
    Function,
    Handler,
    Probed,
    action_by_status,
    app_wide,
    strongest,
)
from fixwright.languages.node.rewriting import (
    ALL_FUNCTIONS,
    Edit,
    functions_under,
    preloading,
    rewritten,
)
from fixwright.languages.node.tests import parse
from fixwright.languages.syntax_trees import FUNCTIONS, STRINGS, Node

_PROBE = "node_probe.cjs"
_HANDS_ON = re.compile(r"\bnext\(\)|, *next\)(?!\s*(=>|\{))")
"""Such a frame is in a JavaScript error's stack, though the error never comes back to it."""
_ERROR = re.compile(r"(?i)^(e|ex|reason)$|err|exception")
_PATTERNS = ("object_pattern", "array_pattern")
_PREAMBLE = re.compile(
    rb"""(\xef\xbb\xbf)?(#!.*\n)?(\s+|//.*\n|/\*(?s:.*?)\*/|["']use \w+["'];?)*"""
)
_CALL = """
function __fixwright{signature} {{
  const probe = globalThis.process && globalThis.process["fixwrightProbe"];
  return probe ? probe[event](place, value) : value;
}}
"""

_IDLE_CALLBACK = re.compile(r"(console|log\w*)\.\w+$|(_\.)?noop$")


class NodeProbe(CrashProbe):
    report = "probe.jsonl"
    mock_frame = re.compile(
        r"^node:internal/test_runner/mock"
        r"|/node_modules/(jest-mock|sinon|tinyspy|@vitest/spy|testdouble|nock)/"
    )
    library_frame = re.compile(r"/node_modules/|^node:|^<")
    stack_has_callers = True

    def __init__(self, follow: str | None) -> None:
        """`follow` goes at the top of each test file, to tell the probe which test is running."""
        self._follow = follow

    def install(self, tree: Tree, paths: Sequence[str], test_files: Sequence[str]) -> Probed:
        functions = {path: _functions_in(path, text_at(tree, path)) for path in paths}
        new = {path: _probed(path, text_at(tree, path)) for path in paths}
        new |= {path: _reporting_tests(tree[path].data, self._follow) for path in test_files}
        entries = {path: Entry(data, tree[path].mode) for path, data in new.items()}
        probe = files(__package__).joinpath(_PROBE).read_bytes()
        return Probed({**tree, **entries}, {_PROBE: probe}, functions)

    def command(self, command: Sequence[str]) -> Sequence[str]:
        return preloading(_PROBE, command)

    def blind_spot(self, line: str) -> str | None:
        if _HANDS_ON.search(line):
            return "that line only hands the request on, and the router catches what follows"
        return None


def _functions_in(path: str, text: str) -> list[Function]:
    return [function for _, function in functions_under(parse(path, text))]


def _probed(path: str, text: str) -> bytes:
    """The source, with every function reporting the errors that pass through it."""
    root = parse(path, text)
    is_typed = re.search(r"\.[cm]?tsx?$", path)
    typed = "<T,>(event: string, place: object, value?: T): T"
    call = _CALL.format(signature=typed if is_typed else "(event, place, value)")

    return rewritten(text, _Rewriter(path, root).edits(root, root, None), call)


def _reporting_tests(data: bytes, follow: str | None) -> bytes:
    """A test file that tells the probe when each test starts and ends."""
    if follow is None:
        return data
    call = f"\n// @ts-ignore\n;{follow};\n"
    return _PREAMBLE.sub(lambda preamble: preamble[0] + call.encode(), data, count=1)


class _Rewriter:
    """Edits come in the order of the text, so those at one offset nest properly."""

    def __init__(self, path: str, root: Node) -> None:
        self._path = path
        self._functions = {id(node): function for node, function in functions_under(root)}

    def edits(self, node: Node, parent: Node, within: Function | None) -> Iterator[Edit]:
        within = self._functions.get(id(node), within)
        before, after = self._around(node, parent, within) if within else ("", "")
        inset = int(node.kind == "statement_block")  # inside its braces
        if before:
            yield node.start + inset, node.start + inset, before
        for child in node.children:
            if child.role in ("parameters", "parameter") and node.part("body"):
                yield from ((each.start, each.end, _alias(each)) for each in _patterns(child))
            elif child.kind != "decorator":
                yield from self.edits(child, node, within)
        if after:
            yield node.end - inset, node.end - inset, after

    def _around(self, node: Node, parent: Node, within: Function) -> tuple[str, str]:
        is_body = node.role == "body"
        if is_body and parent.kind in ALL_FUNCTIONS:
            return self._around_body(node, parent, self._functions[id(parent)])
        if is_body and parent.kind == "try_statement":
            return "try {", _reporting(self._place(within, parent))
        if node.kind in ALL_FUNCTIONS or not _may_be_an_error(node, parent):
            return "", ""
        is_caught = parent.kind == "member_expression"
        return _passing(self._place(within, parent if is_caught else None))

    def _around_body(self, body: Node, node: Node, function: Function) -> tuple[str, str]:
        """Parameters are taken apart inside the `try`, since that too can throw."""
        place = self._place(function, None)
        parameters = node.part("parameters")
        patterns = _patterns(parameters) if parameters else ()
        before = f'__fixwright("called", {place}); try {{' + "".join(
            f"var {each.text} = {_alias(each)};" for each in patterns
        )
        if body.kind == "statement_block":
            return before, _reporting(place)
        opening, closing = _passing(place)
        return f"{{{before} return {opening}", f"{closing}{_reporting(place)}}}"

    def _place(self, function: Function, block: Node | None) -> str:
        lines = (block.line, block.last_line) if block else (function.first, function.last)
        return json.dumps({"path": self._path, "function": function, "block": lines})


def _may_be_an_error(node: Node, parent: Node) -> bool:
    """Or a promise that will be rejected with one."""
    if parent.kind == "return_statement":
        return node.kind != "return"
    if parent.kind == "member_expression" and node.role == "object":
        return parent.text_of("property") in ("catch", "then") and _stands_alone(node)
    if node.kind == "new_expression":
        is_error = _ERROR.search(node.text_of("constructor"))
        return bool(is_error) and parent.kind != "throw_statement"
    if parent.kind == "arguments" and node.kind in ("identifier", "call_expression"):
        return bool(_ERROR.search(node.text_of("function") or node.text))
    return False


def _stands_alone(node: Node) -> bool:
    return node.kind != "super" and "?." not in node.text


def _patterns(parameters: Node) -> Iterator[Node]:
    """Those that take a parameter apart, without its type or its default."""
    for parameter in parameters.children:
        pattern = parameter.part("pattern") or parameter.part("left") or parameter
        if pattern.kind in _PATTERNS:
            yield pattern


def _alias(pattern: Node) -> str:
    return f"__fixwright{pattern.start}"


def _passing(place: str) -> tuple[str, str]:
    return f' __fixwright("passed", {place}, (', "))"


def _reporting(place: str) -> str:
    report = f'__fixwright("raised", {place}, __fixwrightError)'
    return f"\n}} catch (__fixwrightError) {{ {report}; throw __fixwrightError; }}"


def handlers_in(path: str, text: str, old: str) -> Iterator[Handler]:
    for node in parse(path, text).walk():
        callee, arguments = node.part("function"), _arguments_of(node)
        method = callee.text_of("property") if callee else ""
        if node.kind == "try_statement" and (clause := node.part("handler")):
            body = node.part("body")
            does = _action_of(clause, old, is_narrow=body is not None and len(body.children) == 1)
            yield Handler(path, clause.line, does, (node.line, node.last_line), key=node)
        elif callee and (method, len(arguments)) in (("catch", 1), ("then", 2)):
            does = _action_of(arguments[-1], old, is_narrow=True)
            yield Handler(path, callee.last_line, does, (callee.line, callee.last_line), key=node)
        elif function := _handler_of_the_app(node, method, arguments):
            yield Handler(path, node.line, app_wide(_action_of(function, old)), key=node)


def _action_of(handler: Node, old: str, *, is_narrow: bool = False) -> Action:
    """A `catch` names no type. It is narrow if it guards one statement, and may give a default."""
    body = handler.part("body")
    if body is None:
        return "ignores" if _IDLE_CALLBACK.match(handler.text) else "fails"
    if by_status := action_by_status(body.text, old):
        return by_status
    action = _action(body)
    is_default = action == "gives_constant" and not any(map(_arguments_of, body.walk()))
    return "falls_back" if is_narrow and is_default else action


def _arguments_of(call: Node) -> Sequence[Node]:
    arguments = call.part("arguments")
    return arguments.children if arguments else ()


def _handler_of_the_app(node: Node, method: str, arguments: Sequence[Node]) -> Node | None:
    """Express's has four parameters. Fastify's, Hono's and the process's are registered."""
    parameters = node.part("parameters")
    if node.kind in FUNCTIONS and parameters and len(parameters.children) == 4:
        return node if re.match(r"(?i)_?e(rr\w*)?\b", parameters.children[0].text) else None
    event = arguments[0].value if arguments and method in ("on", "once") else ""
    is_of_process = event in ("unhandledRejection", "uncaughtException")
    is_registered = arguments and method in ("setErrorHandler", "onError")
    return arguments[-1] if is_of_process or is_registered else None


def _action(node: Node) -> Action:
    if node.kind in ("statement_block", "else_clause", "if_statement"):
        inside = (each for each in node.children if each.role != "condition" and each.children)
        return strongest(list(map(_action, inside)))
    if node.kind in ("continue_statement", "break_statement"):
        return "ignores"
    if node.kind in ("return_statement", "expression_statement", "await_expression"):
        return _action(node.children[-1])
    if value := node.part("right") if node.kind == "assignment_expression" else None:
        return _action(value)

    callee = node.text_of("function")
    if node.kind == "throw_statement" or re.search(r"\b(next|reject|done|callback|cb)$", callee):
        given = node.children[-1:] if node.kind == "throw_statement" else _arguments_of(node)
        if not given or given[0].kind == "null":
            return "ignores"
        is_a_crash = given[0].kind == "identifier" or PLAIN_ERROR.match(given[0].text)
        return "fails" if is_a_crash else "answers"
    if HOUSEKEEPING_NAME.search(callee):
        return "ignores"
    if node.kind in ("return", "null", "undefined"):
        return "gives_none"
    return "gives_constant" if _is_literal(node) else "falls_back"


def _is_literal(node: Node) -> bool:
    if node.kind == "call_expression":
        is_reply = REPLY_FUNCTION.search(node.text_of("function"))
        variable_status = re.search(r"(?i)status\(\D", node.text)
        return bool(is_reply) and not variable_status and all(map(_is_literal, _arguments_of(node)))
    if node.kind in ("identifier", "shorthand_property_identifier", "this"):
        return False
    return node.kind in STRINGS or all(map(_is_literal, node.children))
