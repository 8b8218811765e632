"""What a package manager is shown of a project, and which one is asked to install it."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from fixwright.domain.errors import Refusal
from fixwright.domain.tree import Entry, Tree, text_at
from fixwright.languages.node.package_json import is_script, manifest_of, section, workspace_folders

_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_OWN_FILES = re.compile(
    r"pnpm-(lock|workspace)\.yaml|\.pnpmfile\.cjs|yarn\.lock|bun\.lockb?|(.*/)?patches/.*\.patch"
)
_KINDS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_LOCK_FILES = ("package-lock.json", "npm-shrinkwrap.json", "yarn.lock")
_EXPANDS = re.compile(r"\$\{|\\u")
_SAFE_WITH_LOGIN = re.compile(
    r"\s*((@[\w.-]+:)?registry|//[^\s=]+:(_authToken|_auth|username|_password)|force|omit|include"
    r"|(legacy|strict)-peer-deps|engine-strict|install-(links|strategy)|package-lock|before)\s*="
)
"""The `.npmrc` lines that are kept with a login. Others could send it to a proxy or a program."""
_KEPT = (
    *("name", "version", "dependencies", "optionalDependencies", "peerDependencies"),
    *("peerDependenciesMeta", "overrides", "workspaces"),
)
_NOT_FOR_TESTS = re.compile(
    r"lint|prettier|husky|biome|semantic-release|changeset|release-it|typedoc|size-limit"
    r"|^(standard|xo|jshint|jscs|coveralls|codecov|nyc|c8|istanbul|jsdoc|np)$"
)
_FOR_TESTS = re.compile(r"mocha|jest|vitest|babel|^@types/|^@swc/|^(typescript|tsx|ts-node|jsdom)$")
_IMPORTED = re.compile(r"""(?:from|import|require)\s*\(?\s*["']((?:@[\w.-]+/)?[\w.-]+)""")
_NOT_TESTED = re.compile(
    r"^(scripts?|environment\w*|perf|examples?|demos?|docs?|website|tools)[/.]"
    r"|(lint|prettier|rollup|webpack|karma|[gG]ulpfile|Gruntfile)[^/]*$"
)


def own_manager(base: Tree, node: str = "") -> list[str]:
    """Its npm package, and then the command that installs its lock. Nothing if it is npm."""
    name, _, version = str(manifest_of(base).get("packageManager", "")).partition("@")
    found = re.match(r"\d{1,4}(\.[\w.-]*)?", version)
    version = found[0] if found else ""

    # The others would copy such a folder, where npm links to the one under test.
    has_folders = any(
        '"file:' in text_at(base, posixpath.join(f, "package.json")) for f in package_folders(base)
    )

    def uses(manager: str, *locks: str) -> bool:
        is_chosen = name == manager or not (name or "package-lock.json" in base)
        return is_chosen and not has_folders and bool(base.keys() & locks)

    frozen = "install", "--frozen-lockfile", "--ignore-scripts"
    if uses("pnpm", "pnpm-lock.yaml"):
        lock = re.search(r"lockfileVersion: \W?(\d)", text_at(base, "pnpm-lock.yaml"))
        version = version or _PNPM_FOR_LOCK.get(lock[1] if lock else "", "10")
        if node.startswith("v20.") and int(version.partition(".")[0]) > 10:
            version = "10"  # the last that runs there, and it reads the same locks
        return [f"pnpm@{version}", "pnpm", *frozen, "--config.engine-strict=false"]
    if uses("yarn", "yarn.lock") and (
        lock := re.search(r"__metadata:\s+version: (\d+)", text_at(base, "yarn.lock"))
    ):
        version = version.partition(".")[0] or ("4" if int(lock[1]) > 6 else "3")
        return [
            f"@yarnpkg/cli-dist@{version}",
            "yarn",
            "install",
            "--immutable",
            "--mode=skip-build",
        ]
    if uses("yarn", "yarn.lock"):
        return ["yarn@1", "yarn", *frozen, "--ignore-engines", "--non-interactive"]
    if uses("bun", "bun.lock", "bun.lockb"):
        return [f"bun@{version or 1}", "bun", *frozen, "--backend=copyfile"]
    return []


def files_for_own_manager(base: Tree, registry: str) -> Tree:
    """The manifests must be whole to match the lock, but none of their scripts is run."""
    shown = {path: base[path] for path in filter(_OWN_FILES.fullmatch, base)}
    shown |= _settings(base, has_login=False)
    for folder in package_folders(base):
        path = posixpath.join(folder, "package.json")
        unused = ("scripts", "packageManager", "engines", "devEngines")
        kept = {key: value for key, value in manifest_of(base, path).items() if key not in unused}
        shown[path] = Entry(json.dumps(kept).encode())

    settings = _yaml(base, ".yarnrc.yml")
    for key in ("yarnPath", "plugins"):
        settings.pop(key, None)
    settings |= {"nodeLinker": "node-modules", "enableGlobalCache": True, "enableTelemetry": False}
    settings |= {"npmRegistryServer": registry} if registry else {}
    shown[".yarnrc.yml"] = Entry(json.dumps(settings, default=str).encode())
    return {f"own/{path}": entry for path, entry in shown.items()}


def is_locked(base: Tree) -> bool:
    return bool(own_manager(base) or base.keys() & _LOCK_FILES)


def needed_packages(base: Tree) -> list[str]:
    """Those that the project cannot do without: its dependencies, and others that it imports."""
    used, needed = _imported(base), set()
    for folder in package_folders(base):
        manifest = manifest_of(base, posixpath.join(folder, "package.json"))
        needed |= {
            *section(manifest, "dependencies"),
            *used & section(manifest, "devDependencies").keys(),
        }
    return sorted(needed)


def _imported(base: Tree) -> set[str]:
    code = (base[p].text or "" for p in base if is_script(p) and not _NOT_TESTED.search(p))
    return {name for text in code for name in _IMPORTED.findall(text)}


def _yaml(base: Tree, path: str) -> dict[str, Any]:
    try:
        settings = yaml.safe_load(text_at(base, path)) or {}
    except yaml.YAMLError as error:
        raise Refusal("dependencies_failed", f"{path} cannot be read: {error}") from None
    return settings if isinstance(settings, dict) else {}


def files_for_npm(base: Tree, *, has_login: bool = False) -> Tree:
    """`full/` is tried first. `least/` keeps only the development packages that are in use."""
    if (
        "package.json" in base
        and not manifest_of(base)
        and base["package.json"].data.strip(b"{} \n")
    ):
        raise Refusal("dependencies_failed", "package.json cannot be read as a JSON object.")

    used = _imported(base)
    used.update(re.findall(r"[\w@/.-]+", section(manifest_of(base), "scripts").get("test", "")))

    def is_plausible(name: str) -> bool:
        return name in used or not _NOT_FOR_TESTS.search(name)

    def is_needed(name: str) -> bool:
        return is_plausible(name) and (name in used or bool(_FOR_TESTS.search(name)))

    return {
        f"{folder}/{path}": entry
        for folder, keeps in (("full", is_plausible), ("least", is_needed))
        for path, entry in (*_manifests(base, keeps), *_settings(base, has_login))
    }


def package_folders(base: Tree) -> list[str]:
    """The root, and the folders of packages that npm may link rather than download."""
    manifest = manifest_of(base)
    versions = section(manifest, "dependencies") | section(manifest, "devDependencies")
    has_links = any(version.startswith(("file:", "link:")) for version in versions.values())
    nested = (p for p in base if p.endswith("/package.json") and "node_modules/" not in p)
    return (
        ["", *map(posixpath.dirname, sorted(nested))]
        if has_links
        else ["", *workspace_folders(base)]
    )


def needs_packages(base: Tree) -> bool:
    return any(map(manifest_of(base).get, _KINDS)) or bool(workspace_folders(base))


def _settings(base: Tree, has_login: bool) -> Iterator[tuple[str, Entry]]:
    """The project's `.npmrc`, without the lines that could reach a variable or login of ours."""
    if ".npmrc" in base:
        lines = (base[".npmrc"].text or "").splitlines()
        lines = [line for line in lines if not _EXPANDS.search(line)]
        lines = [line for line in lines if not has_login or _SAFE_WITH_LOGIN.match(line)]
        yield ".npmrc", Entry("\n".join(lines).encode())


def _manifests(base: Tree, keeps: Callable[[str], bool]) -> Iterator[tuple[str, Entry]]:
    for name in _LOCK_FILES:
        if name in base and base[name].text is not None:
            yield name, base[name]

    for folder in package_folders(base):
        path = posixpath.join(folder, "package.json")
        manifest = manifest_of(base, path)
        shown = {key: manifest[key] for key in _KEPT if key in manifest}
        for_development = section(manifest, "devDependencies").items()
        shown["devDependencies"] = {name: each for name, each in for_development if keeps(name)}
        if not folder and "pnpm-workspace.yaml" in base:
            shown["workspaces"] = workspace_folders(base)
        text = re.sub(r'"workspace:[^"]*"', '"*"', json.dumps(shown, sort_keys=True))
        yield path, Entry(_without_catalogs(text, base).encode())


def _without_catalogs(manifest: str, base: Tree) -> str:
    """npm does not know pnpm's shared versions."""

    def spelled_out(found: re.Match[str]) -> str:
        settings = _yaml(base, "pnpm-workspace.yaml")
        catalogs = {"default": settings.get("catalog"), **(settings.get("catalogs") or {})}
        version = (catalogs.get(found[2] or "default") or {}).get(found[1], "*")
        return f'"{found[1]}": {json.dumps(str(version))}'

    return re.sub(r'"([^"]+)": "catalog:([^"]*)"', spelled_out, manifest)
