"""Go, as the gate sees it: its files, its tests and how they differ from the base's."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

import tree_sitter_go

from fixwright.domain.profile import Profile
from fixwright.domain.text import one_line
from fixwright.domain.tree import Entry, Tree, patched, text_at
from fixwright.languages.additions import alteration
from fixwright.languages.go.toolchain import GoToolchain
from fixwright.languages.protocol import DOES_NOT_PARSE, EditedTests, TamperingCode
from fixwright.languages.syntax_trees import Grammar, Node, parse_with
from fixwright.languages.tree_sitter_language import TreeSitterLanguage
from fixwright.sandbox.environment import Run, TestEnvironment

DOES_NOT_COMPILE = "does not compile: "

_SETTINGS = ("go.mod", "go.sum", "go.work", "go.work.sum", "go.env")
_TAMPERING: dict[TamperingCode, str] = {
    "detects_runner": r"""testing\.(Testing|Short|Verbose)$ | "(-test\.\w*|\.test|[\w/]*_test\.go)"$
        | flag\.Lookup\("test\.""",
    "exits_early": r"(os|syscall|unix)\.Exit$",
    "report_tampered": r"""["`].*(FIXWRIGHT_|/scratch\b|---\ (PASS|FAIL|SKIP):|===\ RUN)""",
}
_FUNCTION = re.compile(r"^func\s+(\w+)", re.MULTILINE)
# A test that the compiler refuses at the base, and accepts with the fix, never ran on the defect.
_TEST_REFUSED = re.compile(rf"^{DOES_NOT_COMPILE}\S*_test\.go:\d+:\d+: (?:undefined: )?(.+)")
_PARSE = f"""
said=$(gofmt "$0" 2>&1 >/dev/null) && exit
case $said in "$0":*) echo "line ${{said#"$0":}}"; exit {DOES_NOT_PARSE};; esac
exit 1
"""

CONSTRAINT = re.compile(r"^//\s*(?:go:build|\+build) .*", re.MULTILINE)

_TEST = re.compile(r"^func\s+((?:Test|Example|Fuzz)(?![a-z])\w*)\s*\(", re.MULTILINE)
_OUTPUT = re.compile(r"//\s*(?:unordered )?output:(.*)", re.DOTALL | re.IGNORECASE)
_HOOKS = ("TestMain", "init")


class Go(TreeSitterLanguage):
    name = "go"
    source = re.compile(r"\.go$")
    test_file = re.compile(r"_test\.go$")
    manifests = ("go.mod",)
    linter_settings = (".golangci.*", "staticcheck.conf")
    tampering_signs = _TAMPERING
    parser_command = ("/bin/sh", "-c", _PARSE)
    chance = re.compile(r"\btime\.Now\b")
    trace_opening = "panic: "
    test_frame = re.compile(r"(_test\.go|Tests?\.\w+):\d")

    def image_for(self, base: Tree) -> str:
        return "docker.io/library/golang:1"

    def toolchain(self, base: Tree, profile: Profile, *, host_tools: bool) -> GoToolchain:
        return GoToolchain(base, host_tools)

    def run_script(
        self, environment: TestEnvironment, tree: Tree, script: str, timeout_s: float
    ) -> Run:
        tree = patched(tree, {"fixwright_experiment/main.go": Entry(script.encode())})
        return environment.run(tree, ["go", "run", "./fixwright_experiment"], timeout_s=timeout_s)

    def protected_role(self, path: str) -> str | None:
        if posixpath.basename(path.lower()) in _SETTINGS and "testdata" not in path.split("/"):
            return "part of the module's definition"
        return "a vendored dependency" if path.lower().startswith("vendor/") else None

    def edited_tests(self, path: str, old: str, new: str) -> EditedTests:
        was, now = (
            dict(_declarations(parse_with(tree_sitter_go.language, text))) for text in (old, new)
        )
        touched = [
            name for name in tests_in(new) if name in now and _differs(was.get(name), now[name])
        ]

        altered = [f"{path}: {fault}" for fault in _faults(was, now)]
        if old and CONSTRAINT.findall(old) != CONSTRAINT.findall(new):
            altered.append(f"{path}: its build constraint was changed")
        return EditedTests(
            touched=[f"{path}::{name}" for name in touched],
            altered=altered,
            without_assertions=[
                f"{path}::{name}" for name in touched if _asserts_nothing(now[name])
            ],
        )

    def grammar_of(self, path: str) -> Grammar:
        return tree_sitter_go.language

    def is_program(self, path: str, text: str) -> bool:
        return super().is_program(path, text) or bool(re.search(r"(?m)^package main\b", text))

    def is_in_package(self, tree: Tree, path: str) -> bool:
        return True

    def defined_names(self, tree: Tree, path: str) -> Counter[str]:
        return super().defined_names(tree, path) + Counter(_FUNCTION.findall(text_at(tree, path)))

    def missing_name(self, message: str, names: frozenset[str]) -> str | None:
        refused = _TEST_REFUSED.search(message)
        return one_line(refused[1], 120) if refused else None


LANGUAGE = Go()


def tests_in(text: str) -> list[str]:
    return [name for name in _TEST.findall(text) if name != "TestMain"]


def _faults(was: dict[str, Node], now: dict[str, Node]) -> Iterator[str]:
    for name, old in was.items():
        new = now.get(name)
        if new is None:
            yield f"{name} was removed"
        elif part := alteration(old, new):
            yield f"{name} was changed at `{one_line(part.text, 60)}`"
        elif not _expected_output(new).startswith(_expected_output(old)):
            yield f"the output of {name} was changed"
        elif name == "TestMain" and old != new:
            yield "TestMain, which decides how every test is run, was changed"

    for name in now.keys() - was.keys():
        if name.partition(" ")[0] in _HOOKS:
            yield f"a new {name} would run before every test"


def _declarations(file: Node) -> Iterator[tuple[str, Node]]:
    """By name, since their order means nothing."""
    inits = 0
    for node in file.children:
        if node.kind == "function_declaration" and node.text_of("name") == "init":
            inits += 1
            yield ("init" if inits == 1 else f"init {inits}"), node
        elif node.kind in ("function_declaration", "method_declaration"):
            yield f"{node.text_of('receiver')} {node.text_of('name')}".strip(), node
        else:
            for spec in node.walk(frozenset({"var_spec", "const_spec", "type_spec"})):
                if spec.kind == "import_spec":
                    yield f"the import of {spec.text_of('path')}", spec
                elif spec.kind.endswith("_spec"):
                    yield (spec.text if spec.text_of("name") == "_" else spec.text_of("name")), spec


def _differs(old: Node | None, new: Node) -> bool:
    return old is None or old != new or _expected_output(old) != _expected_output(new)


def _expected_output(function: Node) -> str:
    found = _OUTPUT.search(function.text) if function.text_of("name").startswith("Ex") else None
    return " ".join(found[1].rstrip("}").split()) if found else ""


def _asserts_nothing(test: Node) -> bool:
    """Only through its parameter can a test report a failure."""
    parameters, body = test.part("parameters"), test.part("body")
    if not (parameters and parameters.children and body):
        return False
    name = parameters.children[0].text_of("name")
    return not any(node.kind == "identifier" and node.value == name for node in body.walk())
