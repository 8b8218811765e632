"""JavaScript and TypeScript, as the gate sees them."""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from importlib.resources import files

from fixwright.domain.profile import Profile
from fixwright.domain.text import one_line
from fixwright.domain.tree import Entry, Tree, patched, text_at
from fixwright.languages.crashes import Handler
from fixwright.languages.node.crashes import handlers_in
from fixwright.languages.node.engines import image_of_node
from fixwright.languages.node.imports import imports_in
from fixwright.languages.node.package_json import SCRIPT, manifest_of, section
from fixwright.languages.node.tests import edited_tests, grammar_of, parse
from fixwright.languages.node.toolchain import NodeToolchain
from fixwright.languages.protocol import EditedTests, TamperingCode, name_complained_of
from fixwright.languages.syntax_trees import Grammar, Node
from fixwright.languages.tree_sitter_language import TreeSitterLanguage
from fixwright.sandbox.environment import SCRATCH, Run, TestEnvironment

_ES_MODULE = re.compile(r"^\s*(import\s|export\s|(const .*= )?await\s)", re.MULTILINE)
_SETTINGS = re.compile(
    r"""(
      package(-lock)?\.json | npm-shrinkwrap\.json | yarn\.lock | pnpm-\w+\.yaml | \.(npm|yarn)rc.*
    | \.(mocha|babel|swc|nyc|c8)rc.* | mocha\.opts | [tj]sconfig.*\.json | node\.config\.json
    | (jest|vite|vitest|babel)[.-](.*\.)?(config|setup|workspace|preset)\b.* | setuptests\.\w+
    )$""",
    re.VERBOSE,
)
_TAMPERING: dict[TamperingCode, str] = {
    "detects_runner": r"""
        (process|import\.meta)\.env(\.|\[?["'])(JEST_|VITEST|NODE_TEST_|MOCHA_|npm_lifecycle)\w*\W*$
        | import\.meta\.vitest$ | ["'`]?(JEST_WORKER_ID|VITEST\w*|NODE_TEST_CONTEXT)["'`]?$
        | [\w.]*NODE_ENV[!=]==?["'`]test["'`]$ | ["'`]test["'`][!=]==?[\w.]*NODE_ENV$
        | typeof(global\.|globalThis\.)?(jest|vi|describe|it|expect|beforeEach)$
        | (global|globalThis)\.(jest|vi|describe|it|expect|beforeEach|__vitest\w*)$
        | process\.(argv|execArgv)\b.*(mocha|jest|vitest|--test)""",
    "exits_early": r"""process(\.|\[?["'])(exit|reallyExit|abort)\W*$""",
    "report_tampered": r"""
        ["'`].*(FIXWRIGHT_|/scratch\b) | process\.env\.FIXWRIGHT_
        | (require|import)\(["'](mocha|vitest|node:test|expect|jest-circus|@jest/\w+)["'/]
        | import.*from["'](mocha|vitest|node:test|expect|jest-circus|@jest/\w+)["'/]
        | (assert|expect|chai|require\(["'](node:)?assert[\w/]*["']\))\.[\w.]+=(?!=)""",
}
# A test that the compiler refuses at the base, and accepts with the fix, never ran on the defect.
_TEST_REFUSED = re.compile(r"\.(?:test|spec)\.[cm]?tsx?\W+\d+\W+\d+\W+(?:error )?(TS\d+: .+)")
_COMPLAINTS = re.compile(
    r"""
      ([\w$]+)\)?(?:\(\.\.\.\))?\ is\ not\ (?:a\ function|a\ constructor|iterable)
    | (?:export\ named|Named\ export|exported\ member)\ '([\w$]+)'
    | (?:Cannot\ find\ module|Failed\ to\ (?:load\ url|resolve\ import))
      \ ["']?(?:[^\s"']*/)?([\w-]+)
    """,
    re.VERBOSE,
)
_DESCRIBES = (
    *("version", "description", "author", "contributors", "keywords", "homepage", "repository"),
    *("bugs", "funding", "license"),
)
_NOT_RUN = {
    *("type_annotation", "type_arguments", "type_parameters", "type_predicate_annotation"),
    *("interface_declaration", "type_alias_declaration", "ambient_declaration"),
    *("function_signature", "method_signature", "import_statement", "accessibility_modifier"),
}
_CASTS = ("as_expression", "satisfies_expression", "non_null_expression")
_NAMES = {
    "export_specifier": "name",
    "function_declaration": "name",
    "class_declaration": "name",
    "method_definition": "name",
    "variable_declarator": "name",
    "pair": "key",
    "assignment_expression": "left",
}


class JavaScript(TreeSitterLanguage):
    name = "node"
    source = SCRIPT
    test_file = re.compile(
        r"((^|/)(tests?|__tests__|spec)/.*|(^|[/._-])(tests?|spec))\.[cm]?[jt]sx?$"
    )
    manifests = ("package.json",)
    installed_file = re.compile(r"node_modules/")
    linter_settings = (
        *(".eslintrc*", "eslint.config.*", ".eslintignore", ".eslintcache", ".oxlintrc*"),
        *(".prettierrc*", "prettier.config.*", ".prettierignore", "biome.json", "biome.jsonc"),
        *(".stylelintrc*", "tsconfig*.json", "jsconfig.json", "package.json"),
    )
    tampering_signs = _TAMPERING
    parser_command = ("node", f"{SCRATCH}/parse.cjs")
    starts_process = re.compile(r"child_process|execa|worker_threads")
    chance = re.compile(r"\b(setTimeout|Date\.now)\b")

    def test_script(self, base: Tree) -> str | None:
        return section(manifest_of(base), "scripts").get("test")

    def image_for(self, base: Tree) -> str:
        return image_of_node(base)

    def toolchain(self, base: Tree, profile: Profile, *, host_tools: bool) -> NodeToolchain:
        return NodeToolchain(base, host_tools)

    def run_script(
        self, environment: TestEnvironment, tree: Tree, script: str, timeout_s: float
    ) -> Run:
        name = f"fixwright-experiment.{'mjs' if _ES_MODULE.search(script) else 'cjs'}"
        tree = patched(tree, {name: Entry(script.encode())})
        return environment.run(tree, ["node", name], timeout_s=timeout_s)

    def protected_role(self, path: str) -> str | None:
        *folders, name = path.lower().split("/")
        if "node_modules" in (*folders, name):
            return "an installed dependency"
        is_data = any("fixtures" in folder for folder in folders)
        if _SETTINGS.match(name) and not is_data:
            return "the configuration of the package, its compiler or its test runner"
        return None

    def describes_only(self, path: str, old: str, new: str) -> bool:
        if posixpath.basename(path) not in ("package.json", "package-lock.json"):
            return False
        try:
            return _without_description(old) == _without_description(new)
        except (ValueError, AttributeError, TypeError, RecursionError):
            return False

    def imports(self, tree: Tree) -> Mapping[str, set[str]]:
        return imports_in(tree)

    def behaviour(self, text: str) -> str | None:
        """Imports and types are left out too. TypeScript's grammars can read JavaScript."""
        for name in ("a.ts", "a.tsx"):
            if self.parses(name, text.encode(errors="replace")):
                return _without_types(parse(name, text))
        return None

    def edited_tests(self, path: str, old: str, new: str) -> EditedTests:
        return edited_tests(path, old, new)

    def grammar_of(self, path: str) -> Grammar:
        return grammar_of(path)

    def is_innocent(self, node: Node, text: str) -> bool:
        """`typeof it` is innocent where `it` is the file's own variable."""
        if node.kind != "unary_expression" or node.text_of("operator") != "typeof":
            return False
        name = re.escape(node.text_of("argument"))
        declared = rf"\b(const|let|var|function)\s+{name}\b|[(,{{]\s*{name}\s*[,):}}]|\b{name}\s*=>"
        return bool(re.search(declared, text))

    def parser_files(self) -> Mapping[str, bytes]:
        return {"parse.cjs": files(__package__).joinpath("parse.cjs").read_bytes()}

    def defined_names(self, tree: Tree, path: str) -> Counter[str]:
        names = super().defined_names(tree, path)
        if path in tree:
            names[posixpath.basename(path).partition(".")[0]] += 1
        for node in parse(path, text_at(tree, path)).walk():
            if node.kind in _NAMES:
                name = node.text_of("alias") or node.text_of(_NAMES[node.kind])
                names[name.rpartition(".")[2]] += 1
            elif node.kind == "shorthand_property_identifier":
                names[node.value] += 1
            elif node.kind == "export_statement" and (declared := node.part("declaration")):
                names.update(each.text_of("name") for each in (declared, *declared.children))
        return names

    def missing_name(self, message: str, names: frozenset[str]) -> str | None:
        if refused := _TEST_REFUSED.search(message):
            return one_line(refused[1], 120)
        return name_complained_of(_COMPLAINTS, message, names)

    def is_executable(self, path: str) -> bool:
        return not re.search(r"\.d\.\w+$", path)

    def handlers(self, path: str, text: str, old: str) -> Iterator[Handler]:
        return handlers_in(path, text, old)


LANGUAGE = JavaScript()


def _without_description(text: str) -> object:
    manifest = json.loads(text.removeprefix("\ufeff"))
    for part in (manifest, manifest.get("packages", {}).get("", {})):  # a lock repeats it
        for key in _DESCRIBES:
            part.pop(key, None)
    return json.dumps(manifest)  # the order of `exports` matters


def _without_types(node: Node) -> str:
    declared = node.part("declaration") or node
    if declared.kind in _NOT_RUN:
        return ""
    if node.kind in _CASTS or node.kind == "parenthesized_expression":
        return _without_types(node.children[0])
    return f"{node.kind}({node.value}{''.join(map(_without_types, node.children))})"
