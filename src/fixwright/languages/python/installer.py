"""Fills a Python environment, in the preparing sandbox. The host reads this file, never imports it.

    install.py UV ENVIRONMENT

The working directory holds `orders.json` and, if the base is a package, its files in `project`.
If it has a lock, that is in `locked`. This runs on the project's Python, which may be 3.8.
Its `uv.toml` has the indexes' logins, so it is deleted before any build, and piped to each uv.
Of the package, only what the build adds is kept: metadata, scripts and generated files. Its own
modules are taken out again, so that tests can import no copy but the one under test.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

PRETENDED_VERSION = "999.0.0"
VERSION_SETTINGS = (
    *("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "PBR_VERSION"),
    *("POETRY_DYNAMIC_VERSIONING_BYPASS", "UV_DYNAMIC_VERSIONING_BYPASS"),
)
OUTAGE = re.compile(r"error sending request|Request failed after|HTTP status server error")
NO_LOGIN = re.compile(r"lack of valid authentication|401 Unauthorized|403 Forbidden")
TOO_NEW = re.compile(r"`([\w.-]+)` was filtered by `exclude-newer`")
PLUGINS = """
from importlib.metadata import distributions
for each in distributions():
    for point in each.entry_points:
        if point.group == "pytest11":
            print(each.metadata["Name"], point.value.partition(":")[0])
"""
BUILD_NEEDS = """
import build, pathlib
needs = build.ProjectBuilder("project").get_requires_for_build("wheel")
pathlib.Path("needs.txt").write_text("\\n".join(needs))
"""
EXPORTS = {
    "uv.lock": "export --frozen --all-extras --all-groups --no-hashes --no-annotate",
    "poetry.lock": "tool run --with poetry-plugin-export poetry export --all-extras --all-groups "
    "--without-hashes",
    "pdm.lock": "tool run pdm export --without-hashes --group :all",
}
EXPORTED = re.compile(r"(?m)^([\w.-]+)(?:\[.*?\])?((?:==| @ (?!file:)).*)")

UV, ENVIRONMENT = sys.argv[1], Path(sys.argv[2])
PYTHON = str(ENVIRONMENT / "bin" / "python")
PROJECT = Path("project")
ORDERS = json.loads(Path("orders.json").read_text())
CONFIGURATION = Path("uv.toml").read_text()
DATED = {"UV_EXCLUDE_NEWER": ORDERS["before"] + "T00:00:00Z"} if ORDERS["before"] else {}
UNDATED: set[str] = set()
VERSIONS = dict.fromkeys(VERSION_SETTINGS, PRETENDED_VERSION)


def main() -> None:
    Path("uv.toml").unlink()
    made = uv("venv", "--relocatable", "--no-project", "--python", sys.executable, sys.argv[2])
    if made.returncode:
        sys.exit(made.stderr)

    left_out = write_constraints()
    never = (f'{name}; sys_platform == "never"\n' for name in ORDERS["shared"])
    Path("overrides.txt").write_text("".join(never))
    left_out += install_dependencies()
    left_out += remove_broken_plugins()
    if PROJECT.exists():
        left_out += install_project()
        if ORDERS["for_building"]:
            install_builder()
    run(PYTHON, "-m", "compileall", "-q", "-j0", str(ENVIRONMENT / "lib"))
    if DATED:
        left_out.append(
            f"The newest dependencies do not suit the base, so it ran with those from before "
            f"{ORDERS['before']}, on Python 3.{sys.version_info[1]}."
        )
    (ENVIRONMENT / "left-out.txt").write_text("\n".join(left_out))


def run(*command: str, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    settings = {**os.environ, **variables}
    return subprocess.run(
        command, input=stdin, env=settings, capture_output=True, errors="replace", check=False
    )


def uv(*arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """With this option it reads no configuration of the project's, nor of the machine's."""
    return run(UV, "--config-file", "/dev/stdin", *arguments, stdin=CONFIGURATION, **variables)


def dated_uv(*arguments: str, **variables: str) -> subprocess.CompletedProcess[str]:
    """An index may have no release of a package from before the day. That one may be later."""
    while True:
        exemptions = (f"--exclude-newer-package={name}=2999-01-01" for name in sorted(UNDATED))
        done = uv(*arguments, *exemptions, **variables, **DATED)
        too_new = set(TOO_NEW.findall(done.stderr)) - UNDATED
        if not (done.returncode and too_new):
            return done
        UNDATED.update(too_new)


def write_constraints() -> list[str]:
    """The lock's own tool says what it holds for this Python. pytest must suit our reporter."""
    exported, notes = [], []
    if ORDERS["lock"]:
        done = uv("--directory", "locked", *EXPORTS[ORDERS["lock"]].split(), UV_PYTHON=PYTHON)
        if done.returncode and OUTAGE.search(done.stderr):
            sys.exit(done.stderr)
        if done.returncode:
            notes = [f"{ORDERS['lock']} could not be exported, so only its plain pins were kept."]
        exported = [each for each in EXPORTED.findall(done.stdout) if each[0] != "pytest"]

    known = {name for name, _ in exported}
    pins = [pin for pin in ORDERS["pins"] if pin.partition("==")[0] not in known]
    lines = [*ORDERS["constraints"], *pins, *map("".join, exported)]
    Path("constraints.txt").write_text("\n".join(lines))
    return notes


def install(packages: list[str], *options: str) -> str | None:
    """Why they cannot be installed, if they cannot. An outage must not be cached as an answer."""
    Path("packages.txt").write_text("\n".join(ORDERS["indexes"] + packages))
    done = dated_uv(
        *("pip", "install", "--quiet", "--python", PYTHON),
        *("-r", "packages.txt", "-c", "constraints.txt", *options),
        *(["--overrides", "overrides.txt"] if ORDERS["shared"] else []),
    )
    if done.returncode and is_temporary(done.stderr) and "://" not in "".join(packages):
        sys.exit(done.stderr)
    return (done.stderr or "uv failed") if done.returncode else None


def is_temporary(fault: str) -> bool:
    return bool(OUTAGE.search(fault) or NO_LOGIN.search(fault))


def install_dependencies() -> list[str]:
    """An optional one that fails with the rest is tried as declared, and then at any version."""
    kept, doubtful = ORDERS["packages"], []
    while failure := install(kept):
        optional = [line for line in kept if line in ORDERS["optional"]]
        if not optional:
            sys.exit(failure)
        named = set(re.findall(r"[\w-]+", failure.lower()))
        doubtful += [line for line in optional if name_in(line).lower() in named] or optional
        kept = [line for line in kept if line not in doubtful]

    left_out = []
    for line in doubtful:
        name = name_in(line)
        if install([*kept, line]) is None:
            kept.append(line)
        elif name != line and "://" not in line and install([*kept, name]) is None:
            left_out.append(f"{line} could not be installed, so another version was.")
        else:
            left_out.append(f"{name if '://' not in name else 'A link'} could not be installed.")
    return left_out


def name_in(line: str) -> str:
    return re.split(r"[\s<>=!~;@]", line)[0]


def remove_broken_plugins() -> list[str]:
    """One that was written for an older pytest would keep the whole suite from starting."""
    plugins = [line.split() for line in run(PYTHON, "-c", PLUGINS).stdout.splitlines()]
    Path("trial").mkdir()
    Path("trial/test_it.py").write_text("def test_it(): pass")
    trial = (PYTHON, "-m", "pytest", "trial")
    if not plugins or run(*trial).returncode == 0:
        return []

    def fails(package: str) -> bool:
        options = [f"-p{module}" for name, module in plugins if name == package]
        return run(*trial, *options, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1").returncode != 0

    if fails(""):  # so no plugin is to blame
        return []
    broken = sorted(filter(fails, {name for name, _ in plugins}))
    for name in broken:
        uv("pip", "uninstall", "--python", PYTHON, name)
    return [f"{name} was left out: pytest does not start with it." for name in broken]


def install_project() -> list[str]:
    files = {path.relative_to(PROJECT).as_posix() for path in PROJECT.rglob("*") if path.is_file()}
    build = ("build", "--wheel", "--no-sources", "--python", PYTHON, "-o", "wheels", str(PROJECT))
    built = dated_uv(*build, **VERSIONS)
    if built.returncode and is_temporary(built.stderr):
        sys.exit(built.stderr)

    wheel = next(Path("wheels").glob("*.whl"), None)
    if wheel is None:
        return ["The project could not be built, so it has no metadata or generated files."]
    # The wheel knows the dependencies that a setup.py computes.
    with_tests = [f"./{wheel}[test,tests,testing]"]
    if install(with_tests) and install([f"./{wheel}"]) and install([f"./{wheel}"], "--no-deps"):
        return ["The project could not be installed, so it has no metadata or generated files."]

    with zipfile.ZipFile(wheel) as archive:
        names = [n for n in archive.namelist() if not re.match(r"[^/]+\.(dist-info|data)/|.*/$", n)]
    remove_own_modules(names, files)
    return []


def install_builder() -> None:
    """What `extensions.py` needs to build a changed extension, when there is no network."""
    builder = ENVIRONMENT / "builder"
    python = str(builder / "bin" / "python")
    uv("venv", "--relocatable", "--no-project", "--python", sys.executable, str(builder))
    (builder / "settings").write_text("".join(f"export {k}={v}\n" for k, v in VERSIONS.items()))

    def install_needs() -> None:
        done = dated_uv("pip", "install", "--python", python, "-r", "needs.txt")
        if done.returncode and is_temporary(done.stderr):
            sys.exit(done.stderr)

    Path("needs.txt").write_text("\n".join(ORDERS["for_building"]))
    install_needs()
    run(python, "-c", BUILD_NEEDS, **VERSIONS)
    install_needs()


def remove_own_modules(names: list[str], files: set[str]) -> None:
    """Take the package's modules out of the environment, and point to the tree's instead."""
    site = next(ENVIRONMENT.glob("lib/*/site-packages"))
    roots = []
    for top in sorted({name.partition("/")[0] for name in names}):
        members = [name for name in names if name.partition("/")[0] == top]
        root = root_of(members, files)
        if root is None and not any(name.endswith(".py") and "/" in name for name in members):
            continue  # wholly made by the build
        for name in members:
            # A compiled module would hide its source.
            twin = f"{root}{re.sub(r'[.][^/]*$', '', name)}.py"
            is_compiled_twin = name.endswith(".so") and twin in files
            if root is not None and root + name not in files and not is_compiled_twin:
                place = ENVIRONMENT / "generated" / (root + name)
                place.parent.mkdir(parents=True, exist_ok=True)
                (site / name).rename(place)
            else:
                (site / name).unlink(missing_ok=True)
        remove_empty_folders(site / top)
        if root is not None:
            roots.append(root)

    tree = "os.environ.get('FIXWRIGHT_PROJECT', '/project')"
    lines = (f"import os, sys; sys.path.append(os.path.join({tree}, {r!r}))\n" for r in set(roots))
    (site / "fixwright-project.pth").write_text("".join(sorted(lines)))


def root_of(members: list[str], files: set[str]) -> str | None:
    """The folder of the tree, with its slash, in which most of these files are found."""
    wanted = set(members)
    found = Counter(
        path[:start]
        for path in files
        for start in (0, *(slash.end() for slash in re.finditer("/", path)))
        if path[start:] in wanted
    )
    return min(found, key=lambda root: (-found[root], len(root), root), default=None)


def remove_empty_folders(package: Path) -> None:
    """An empty folder would be imported as a namespace. Other packages may share this one."""
    for folder, _, _ in os.walk(package, topdown=False):
        if not any(Path(folder).iterdir()):
            Path(folder).rmdir()


if __name__ == "__main__":
    main()
