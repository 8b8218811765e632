"""A bare repository, as a forge's double keeps one."""

import os
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path


def git(folder, *arguments, stdin=b"", by="github", env=None, check=True):
    identity = {
        f"GIT_{who}_{part}": value
        for who in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", by), ("EMAIL", f"{by}@example.com"))
    }
    isolated = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    env = {"PATH": os.environ["PATH"], **isolated, **identity, **(env or {})}
    command = ["git", "-C", folder, *arguments]
    done = subprocess.run(command, input=stdin, capture_output=True, env=env)
    assert not check or done.returncode == 0, done.stderr.decode()
    return done.stdout


class BareRepository:
    def __init__(self, path):
        self.path, self.default_branch = path, "main"
        self._heads = None, {}

    def initialise(self, source=None):
        """As a copy of `source`, or else empty."""
        self.path.mkdir(parents=True)
        if source:
            self.git("clone", "--quiet", "--bare", "--template=", Path(source).absolute(), ".")
            self.default_branch = self.git("symbolic-ref", "--short", "HEAD", check=False) or "main"
        else:
            self.git("init", "--quiet", "--bare", "--template=", "--initial-branch=main")

    @property
    def branches(self):
        """The head of each, by name. Git is asked only when its files of refs have changed."""
        refs, (known_for, heads) = self._refs(), self._heads
        if refs != known_for:
            listing = "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads"
            heads = dict(row.split() for row in self.git(*listing).splitlines())
            if refs == self._refs():
                self._heads = refs, heads
        return dict(heads)

    def _refs(self):
        contents = {}
        folders = os.walk(self.path / "refs" / "heads")
        loose = [Path(folder, name) for folder, _, names in folders for name in names]
        for file in [*loose, self.path / "packed-refs"]:
            with suppress(FileNotFoundError):
                contents[file] = file.read_bytes()
        return contents

    def git(self, *arguments, **options):
        return git(self.path, *arguments, **options).decode().strip()

    def commit_of(self, revision):
        if revision in self.branches.values():
            return revision
        arguments = "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        return self.git("rev-parse", *arguments, check=False) or None

    def contains(self, head, commit):
        return self.git("merge-base", head, commit, check=False) == commit

    def commit_files(self, branch, files, by, message=None):
        """Returns the commit. None deletes a file; a new branch starts from the default one."""
        heads = self.branches
        parent = heads.get(branch) or heads.get(self.default_branch)
        rows = "".join(f"{self._entry(content)}\t{path}\0" for path, content in files.items())
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", parent or "--empty", env=env)
            self.git("update-index", "-z", "--index-info", stdin=rows.encode(), env=env)
            tree = self.git("write-tree", env=env)
        parents = ["-p", parent] if parent else []
        message = message or f"Change {', '.join(files)}"
        commit = self.git("commit-tree", *parents, "-m", message, tree, by=by)
        self.git("update-ref", f"refs/heads/{branch}", commit)
        return commit

    def _entry(self, content):
        if content is None:
            return f"0 {'0' * 40}"
        data = content.encode() if isinstance(content, str) else content
        return f"100644 {self.git('hash-object', '-w', '--stdin', stdin=data)}"
