"""Services that have a middleware, and what they report."""

import json
import os
import shutil
import subprocess
import uuid
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from fixwright import middleware
from fixwright.domain.observation import read_observation
from fixwright.domain.profile import Limits
from tests.support.loopback import eventually
from tests.support.parts import require
from tests.support.senders import installed

NODE_FILE = Path(middleware.__file__).with_suffix(".cjs")
PACKAGES = [
    *("express@5.3.0", "express4@npm:express@4.22.3", "compression@1.8.2"),
    *("fastify@5.12.10", "@fastify/compress@9.2.1", "typescript@5.9.3", "@types/node@20.19.43"),
    *(f"@nestjs/{each}@12.8.0" for each in ("core", "common", "platform-express")),
    "@nestjs/platform-fastify@12.6.3",
]


@dataclass
class Observed:
    client: httpx.Client
    file: Path
    flush: Callable[[], object]

    def ask(self, method, path, params=None, **sent):
        """Returns the answer's bytes as they were sent, and the observation."""
        mark = uuid.uuid4().hex
        with self.client.stream(method, path, params={"mark": mark, **(params or {})}, **sent) as r:
            answer = b"".join(r.iter_raw())
        return answer, self.reported(mark)

    def echo(self, content=b"1", headers=None, **params):
        headers = {"content-type": "application/json", **(headers or {})}
        answer, seen = self.ask("POST", "/echo", params, content=content, headers=headers)
        assert answer == content
        return seen

    def reported(self, mark):
        def found():
            self.flush()
            return [line for line in self.lines() if mark.encode() in line]

        (line,) = eventually(found, 30)
        read_observation(json.loads(line), Limits(), len(line))
        return json.loads(line)

    def lines(self):
        return self.file.read_bytes().split(b"\n")[:-1] if self.file.exists() else []


def node_project(folder, cache):
    require(shutil.which("node") and shutil.which("npm"), "node and npm")
    npm = ["npm", "install", "--prefix=.", "--ignore-scripts", "--no-audit", *PACKAGES]
    (folder / "node_modules").symlink_to(installed(cache, PACKAGES, npm) / "node_modules")
    shutil.copy(NODE_FILE, folder / "fixwright.cjs")
    return folder


@contextmanager
def node_services(folder, names, **options):
    """Yields each of those in node_shop.mjs by name. `folder` is a `node_project`."""
    shutil.copy(Path(__file__).with_name("node_shop.mjs"), folder)
    command = ["node", "node_shop.mjs", json.dumps(options), *names]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with ExitStack() as stack:
        env = {"PATH": os.environ["PATH"]}
        node = stack.enter_context(subprocess.Popen(command, cwd=folder, env=env, **pipes))

        def observed(name, port):
            client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
            file = folder / f"{name}.jsonl"
            return Observed(stack.enter_context(client), file, lambda: node.stdin.write(b"\n"))

        ports = json.loads(node.stdout.readline())
        yield {name: observed(name, port) for name, port in ports.items()}
