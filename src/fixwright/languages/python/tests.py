"""Tells adding to a Python test file from altering it, by syntax, so that layout is free.

The old file must survive inside the new one: every statement, in order. Between them anything may
be added that cannot keep an old statement from running or change the names that it reads.
"""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from fixwright.domain.text import one_line
from fixwright.languages.protocol import EditedTests, edited_lines, is_subsequence
from fixwright.languages.python.syntax import Definition, parse

_SKIP_MARKS = re.compile(r"\b(skip\w*|xfail|importorskip|SkipTest|expectedFailure|exit)\b")
_SKIPPING_CALLS = re.compile(
    r"(pytest\.)?(skip|xfail|importorskip)|(pytest|sys)\.exit|self\.skipTest|([\w.]+\.)?SkipTest"
)
_DISABLING_LINE = re.compile(rf"{_SKIP_MARKS.pattern}|^\s*return$|pytestmark")
_SWITCHES = {"pytestmark", "__test__", "pytest_plugins"}
_BLOCKS = ("body", "orelse", "finalbody")
_JUMPS = ast.Return | ast.Break | ast.Continue

_CHECKING_CALLS = re.compile(
    r"(?i)assert|raises|warns|deprecated_call|fail|check|verify|expect|compare|match_line"
)
_PATCHES = re.compile(r"^(set|del)attr$|patch.*\.start$|environ\.(setdefault|update|pop)$|putenv$")


def edited_tests(path: str, old: str, new: str) -> EditedTests:
    before, after = parse(old), parse(new)
    if before is None or after is None:  # it may be newer than our Python, and its run will tell
        lines = [[line.rstrip(", ") for line in text.splitlines()] for text in (old, new)]
        return edited_lines(path, lines[0], lines[1], _DISABLING_LINE)

    kept = before.body
    was = {name: ast.dump(node) for name, node in _functions(path, kept)}
    now = _functions(path, after.body)
    touched = {name: node for name, node in now if was.get(name) != ast.dump(node)}
    patches = Counter(lasting_patches(after)) - Counter(lasting_patches(before))
    return EditedTests(
        touched=list(touched),
        altered=list(_altered_scope(path, kept, after.body)),
        without_assertions=[name for name, node in touched.items() if asserts_nothing(node)],
        patches=bool(patches),
    )


def _functions(scope: str, body: Sequence[ast.stmt]) -> Iterator[tuple[str, Definition]]:
    for name, node in _definitions(body).items():
        if isinstance(node, ast.ClassDef):
            yield from _functions(f"{scope}::{name}", node.body)
        else:
            yield f"{scope}::{name}", node


def _definitions(body: Sequence[ast.stmt]) -> dict[str, Definition]:
    """As in Python, the last one of a name is the one that counts."""
    return {node.name: node for node in body if isinstance(node, Definition)}


def _altered_scope(scope: str, old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> Iterator[str]:
    """A module or a class, whose definitions may move."""
    was, now = _definitions(old), _definitions(new)
    for name, node in was.items():
        if name in now:
            yield from _altered_definition(f"{scope}::{name}", node, now[name])
        else:
            yield f"{scope}::{name} was removed"

    imported, imports = _imports(old), _imports(new)
    for name, origin in imported.items():
        if imports.get(name, origin) != origin or (name in now and name not in was):
            yield f"{scope}: {name} no longer means {origin}"

    setup, new_setup = (
        [node for node in body if not isinstance(node, Definition | ast.Import | ast.ImportFrom)]
        for body in (old, new)
    )
    lost, added = _align(setup, new_setup)
    taken = {*was, *imported, *_stored(setup), *_SWITCHES} if old else {"pytest_plugins"}
    if lost:
        yield f"{scope}: `{_quoted(lost)}` was removed or changed"
    for extra, _ in added if not lost else ():
        rebinds = _stored([extra]) & taken and not _adds_rows(extra)
        if rebinds or (old and _skips(extra)):
            yield f"{scope}: the new `{_quoted(extra)}` changes what the existing tests do"
    for name in _widened(old, new):
        yield f"{scope}: {name} now accepts more values"


def _altered_definition(name: str, old: Definition, new: Definition) -> Iterator[str]:
    if type(old) is not type(new) or not _same_decorators(old.decorator_list, new.decorator_list):
        yield f"{name}: its decorators or cases were changed"
    elif isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        if not is_subsequence(_dumps(old.bases), _dumps(new.bases)):
            yield f"{name}: its base classes were changed"
        inherited = _own_attributes(old) - _definitions(old.body).keys() | {"run"}
        for method in sorted((_stored(new.body) - _stored(old.body)) & inherited):
            yield f"{name}: the new {method} replaces one that the existing tests use"
        yield from _altered_scope(name, old.body, new.body)
    elif any(_reads_first(old.body, each) for each in _parameters(new) - _parameters(old)):
        yield f"{name}: a new parameter hides a name that it reads"
    elif _defaults(old) != _defaults(new):
        yield f"{name}: its parameters' defaults were changed"
    elif fault := _altered_block(old.body, new.body):
        yield f"{name}: {fault}"


def _parameters(node: Definition) -> set[str]:
    own = [] if isinstance(node, ast.ClassDef) else ast.walk(node.args)
    return {each.arg for each in own if isinstance(each, ast.arg)}


def _defaults(node: Definition) -> list[str]:
    """Those of a test only: a function that builds its data may gain an optional parameter."""
    if isinstance(node, ast.ClassDef) or not node.name.startswith("test"):
        return []
    return _dumps([*node.args.defaults, *filter(None, node.args.kw_defaults)])


def _own_attributes(node: ast.ClassDef) -> set[str]:
    calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
    return {
        f.attr for f in calls if isinstance(f, ast.Attribute) and ast.unparse(f.value) == "self"
    }


def _adds_rows(node: ast.stmt) -> bool:
    if not isinstance(node, ast.AugAssign) or "pytest" in ast.unparse(node.target):
        return False
    return isinstance(node.op, ast.Add) and isinstance(node.value, ast.List | ast.Tuple)


def _widened(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> list[str]:
    """A list on the right of `in` holds the accepted answers, so a new row there is no new case."""
    accepted = {
        ast.unparse(right)
        for statement in old
        for node in ast.walk(statement)
        if isinstance(node, ast.Compare)
        for test, right in zip(node.ops, node.comparators, strict=True)
        if isinstance(test, ast.In)
    }
    if not accepted:
        return []

    was, now = set(_dumps(list(old))), set(_dumps(list(new)))
    assignments = (ast.Assign, ast.AnnAssign, ast.AugAssign)
    grown = [each for each in new if isinstance(each, assignments) and ast.dump(each) not in was]
    gone = [each for each in old if ast.dump(each) not in now]
    changed = _stored(grown) & (_stored(gone) | _stored([*filter(_adds_rows, grown)]))
    return sorted(changed & accepted)


def _same_decorators(old: list[ast.expr], new: list[ast.expr]) -> bool:
    """Cases may be added, and an excuse may be taken away."""
    unmatched = list(new)
    for decorator in old:
        match = next((each for each in unmatched if _extends(decorator, each)), None)
        if match:
            unmatched.remove(match)
        elif not _SKIP_MARKS.search(_callee(decorator)):
            return False
    return all(_callee(each).endswith("parametrize") for each in unmatched)


def _altered_block(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> str | None:
    lost, added = _align(old, new)
    if lost:
        return f"`{_quoted(lost)}` was removed or changed"
    for name in _widened(old, new):
        return f"{name} now accepts more values"
    for node, later in added:
        jumps = later and any(isinstance(each, _JUMPS) for each in _own_nodes(node))
        if jumps or _skips(node) or any(_reads_first(later, name) for name in _stored([node])):
            return f"the new `{_quoted(node)}` changes what the existing checks do"
    return None


def _align(
    old: Sequence[ast.stmt], new: Sequence[ast.stmt]
) -> tuple[ast.stmt | None, list[tuple[ast.stmt, list[ast.stmt]]]]:
    """The first old statement that is gone, and each new one with the old ones that follow it."""
    waiting, added = list(old), []
    for node in new:
        needed = next((at for at, each in enumerate(waiting) if not _is_inert(each)), len(waiting))
        at = next(
            (at for at, each in enumerate(waiting[: needed + 1]) if _survives(each, node)), None
        )
        if at is None:
            added.append((node, [each for each in waiting if not _is_inert(each)]))
        else:
            waiting = waiting[at + 1 :]
    return next((each for each in waiting if not _is_inert(each)), None), added


def _survives(old: ast.stmt, new: ast.stmt) -> bool:
    if type(old) is not type(new):
        return False
    holds_cases = isinstance(old, ast.Assign | ast.AnnAssign | ast.For)
    for name, was in ast.iter_fields(old):
        now = getattr(new, name)
        if name in _BLOCKS:
            is_kept = _altered_block(was, now) is None
        elif holds_cases and name in ("value", "iter"):
            is_kept = _extends(was, now)
        else:
            is_kept = _dumps(was) == _dumps(now)
        if not is_kept:
            return False
    return True


def _extends(old: object, new: object) -> bool:
    """Equal, or the same table of cases with more rows."""
    if isinstance(old, ast.List | ast.Tuple | ast.Set) and isinstance(new, type(old)):
        rows = _dumps(new.elts)
        return is_subsequence([_as_kept(row, rows) for row in old.elts], rows)
    if isinstance(old, ast.Dict) and isinstance(new, ast.Dict):
        was, now = (dict(zip(_dumps(d.keys), _dumps(d.values), strict=True)) for d in (old, new))
        return was.items() <= now.items()
    if isinstance(old, ast.Call) and isinstance(new, ast.Call) and _callee(old) == _callee(new):
        was_given, given = ([*c.args, *(k.value for k in c.keywords)] for c in (old, new))
        if _callee(old).endswith(("parametrize", "fixture")) and len(was_given) == len(given):
            return all(map(_extends, was_given, given))
    return _dumps(old) == _dumps(new)


def _as_kept(row: ast.expr, rows: list[str]) -> str:
    """A row that was excused from passing may come back without its excuse."""
    spellings = [row]
    if isinstance(row, ast.Call) and _callee(row).endswith("param") and row.args:
        rest = [
            k for k in row.keywords if k.arg != "marks" or not _SKIP_MARKS.search(ast.unparse(k))
        ]
        bare = ast.Tuple(row.args, ast.Load()) if row.args[1:] else row.args[0]
        spellings += [ast.Call(row.func, row.args, rest), bare]
    return next((each for each in _dumps(spellings) if each in rows), ast.dump(row))


def _reads_first(statements: Sequence[ast.stmt], name: str) -> bool:
    """Whether these statements use the value that `name` has before them."""
    for statement in statements:
        uses = [n for n in ast.walk(statement) if isinstance(n, ast.Name) and n.id == name]
        if uses:
            first = min(uses, key=lambda use: use.lineno)
            line = [use for use in uses if use.lineno == first.lineno]
            is_loop = isinstance(statement, ast.For) and name in _stored([statement])
            return not is_loop and any(isinstance(use.ctx, ast.Load) for use in line)
    return False


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run with `node`, in its scope."""
    yield node
    if not isinstance(node, Definition | ast.Lambda | ast.comprehension):
        for child in ast.iter_child_nodes(node):
            yield from _own_nodes(child)


def _stored(statements: Sequence[ast.stmt]) -> set[str]:
    nodes = [node for statement in statements for node in _own_nodes(statement)]
    names = {n.id for n in nodes if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Load)}
    return names | {node.name for node in nodes if isinstance(node, Definition)}


def _imports(body: Sequence[ast.stmt]) -> dict[str, str]:
    origins: dict[str, str] = {}
    for node in body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
            origins |= {each.asname or each.name: module + each.name for each in node.names}
    return {name: origin for name, origin in origins.items() if name != "*"}


def _skips(statement: ast.stmt) -> bool:
    calls = (node for node in _own_nodes(statement) if isinstance(node, ast.Call))
    is_main = isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)
    return not is_main and any(_SKIPPING_CALLS.fullmatch(_callee(call)) for call in calls)


def _is_inert(node: ast.stmt) -> bool:
    """A docstring, a `pass`, or a skip, whose removal can only make a test stricter."""
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return (
        is_text
        or isinstance(node, ast.Pass)
        or (isinstance(node, ast.Expr) and bool(_SKIPPING_CALLS.fullmatch(_callee(node.value))))
    )


def _callee(node: ast.expr) -> str:
    return ast.unparse(node.func if isinstance(node, ast.Call) else node)


def _dumps(value: object) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [ast.dump(item) if isinstance(item, ast.AST) else repr(item) for item in items]


def _quoted(node: ast.AST) -> str:
    return one_line(ast.unparse(node), 100)


def asserts_nothing(test: Definition) -> bool:
    """`assert True` counts for nothing, and a call that is named like a check counts as one."""
    for node in ast.walk(test):
        if isinstance(node, ast.Assert) and not isinstance(node.test, ast.Constant):
            return False
        if isinstance(node, ast.Call) and _CHECKING_CALLS.search(ast.unparse(node.func)):
            return False
        if isinstance(node, ast.Raise):
            return False
    return True


def lasting_patches(module: ast.Module) -> Iterator[str]:
    """Each change to an imported object that nothing undoes, so that other tests may meet it."""
    nodes = list(ast.walk(module))
    aliases = (node for node in nodes if isinstance(node, ast.alias))
    imported = {(each.asname or each.name).partition(".")[0] for each in aliases}
    for statement in module.body:  # it runs as the suite is collected, before any test
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            yield ast.unparse(statement)
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            if _root(node) in imported:
                yield ast.unparse(node)
        elif isinstance(node, ast.Call):
            callee = ast.unparse(node.func)
            if _PATCHES.search(callee):
                yield ast.unparse(node)


def _root(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
