"""Which of a project's scripts import which: by a relative path, or by a package's own name."""

import posixpath
import re

from fixwright.domain.tree import Tree
from fixwright.languages.node.package_json import SCRIPT, is_script, manifest_of

_IMPORT = re.compile(r"""\b(?:from|import|require|mock)\s*\(?\s*["']([^"'\n]+)["']""")
_ALIAS = re.compile(r"^[@~#]/")


def imports_in(tree: Tree) -> dict[str, set[str]]:
    scripts = list(filter(is_script, tree))
    files = {SCRIPT.sub("", path): path for path in scripts}
    manifests = (path for path in tree if posixpath.basename(path) == "package.json")
    packages = {str(manifest_of(tree, p).get("name")): posixpath.dirname(p) for p in manifests}

    def resolved(path: str, name: str) -> str | None:
        if name.startswith("."):
            place = posixpath.join(posixpath.dirname(path), name)
        else:
            place = packages.get(name, _ALIAS.sub("src/", name))
        stem = SCRIPT.sub("", place) or "."
        forms = (stem, f"{stem}/index", f"{stem}/src/index", f"{stem}/lib/index")
        return next(filter(None, (files.get(posixpath.normpath(each)) for each in forms)), None)

    def imported(path: str) -> set[str]:
        names = _IMPORT.findall(tree[path].text or "")
        return set(filter(None, (resolved(path, name) for name in names)))

    return {path: imported(path) for path in scripts}
