"""One cluster. Every call names its context, so no other is ever touched."""

import base64
import json
import re
import shlex
import subprocess
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deployer import NAMESPACE
from deployer.programs import HELM, KUBECTL, locate, version_of
from deployer.shell import Done, Word, attempt, complaint, run
from deployer.target import KIND_CONTEXT, Target
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import BadInput, Problem, Refusal
from fixwright.domain.record import JsonObject

OURS = {"app.kubernetes.io/managed-by": "fixwright-setup"}

_AS_JSON = "--output=json"
"""The kubectl that comes with gcloud waits five seconds when it is given `-ojson`."""
_APPLY = "apply", "--server-side", "--force-conflicts", "--field-manager=fixwright-setup", "-f", "-"


class Cluster:
    def __init__(self, target: Target, terminal: Terminal) -> None:
        self.target, self.context = target, target.context or KIND_CONTEXT
        file = [f"--kubeconfig={target.kubeconfig}"] if target.kubeconfig else []
        self._kubectl: list[Word] = [locate(KUBECTL, terminal), *file, f"--context={self.context}"]
        self._helm: list[Word] = [locate(HELM, terminal), *file, f"--kube-context={self.context}"]

    @property
    def helm_version(self) -> tuple[int, int]:
        return version_of(HELM, Path(self._helm[0]))

    def helm_command(self, namespace: str, *arguments: str) -> str:
        """For a person to run."""
        return shlex.join([*map(str, self._helm), f"--namespace={namespace}", *arguments])

    def require_answer(self) -> None:
        done = attempt(*self._kubectl, "get", "--raw=/version", "--request-timeout=20s")
        if done.returncode:
            advice = " `./setup.sh full-deploy` makes it." if self.target.is_kind else ""
            why = complaint(done).splitlines()[-1].rstrip(".")
            raise BadInput(f"The cluster {self.context} does not answer: {why}.{advice}")

    def kubectl(self, *arguments: Word, namespace: str = NAMESPACE, stdin: bytes = b"") -> bytes:
        return run(*self._kubectl, f"--namespace={namespace}", *arguments, stdin=stdin)

    def helm(self, *arguments: Word, namespace: str = NAMESPACE, stdin: bytes = b"") -> bytes:
        return run(*self._helm, f"--namespace={namespace}", *arguments, stdin=stdin)

    def get(self, kind: str, name: str, namespace: str = NAMESPACE) -> JsonObject | None:
        found = self.kubectl("get", kind, name, "--ignore-not-found", _AS_JSON, namespace=namespace)
        return json.loads(found) if found.strip() else None

    def every(self, kinds: str, namespace: str = NAMESPACE) -> list[JsonObject]:
        return list(json.loads(self.kubectl("get", kinds, _AS_JSON, namespace=namespace))["items"])

    def ensure_namespace(self, name: str) -> None:
        """One that exists is its owner's, with whatever labels they gave it."""
        if self.get("namespace", name) is None:
            labels = OURS | {"pod-security.kubernetes.io/enforce": "restricted"}
            self._apply("Namespace", {"name": name, "labels": labels})

    def secret(self, name: str, namespace: str = NAMESPACE) -> dict[str, str]:
        data = (self.get("secret", name, namespace) or {}).get("data", {})
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def set_secret(self, name: str, data: Mapping[str, str], namespace: str = NAMESPACE) -> str:
        """Returns its version, which stays while its content does. No value is in an argument."""
        encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
        metadata = {"name": name, "namespace": namespace, "labels": OURS}
        applied = self._apply("Secret", metadata, namespace, data=encoded)
        return str(applied["metadata"]["resourceVersion"])

    def copy_secret(self, name: str, to: str) -> None:
        """From our namespace, if it is there."""
        if found := self.get("secret", name):
            metadata = {"name": name, "namespace": to, "labels": OURS}
            self._apply("Secret", metadata, to, type=found["type"], data=found.get("data", {}))

    def _apply(
        self, kind: str, metadata: JsonObject, namespace: str = NAMESPACE, **rest: Any
    ) -> Any:
        thing = json.dumps(
            {"apiVersion": "v1", "kind": kind, "metadata": metadata, **rest}
        ).encode()
        return json.loads(self.kubectl(*_APPLY, _AS_JSON, namespace=namespace, stdin=thing))

    def within(self, workload: str, *command: str, stdin: bytes = b"") -> Done:
        return attempt(*self.exec_command(workload, *command), stdin=stdin)

    def exec_command(self, workload: str, *command: str) -> list[Word]:
        pod = f"deployment/fixwright-{workload}"
        return [*self._kubectl, f"--namespace={NAMESPACE}", "exec", "-i", pod, "--", *command]

    def ask(self, *arguments: str, workload: str = "console", stdin: bytes = b"") -> JsonObject:
        """A `fixwright` command's answer, which may be a negative one."""
        done = self.within(workload, "fixwright", *arguments, "--json", stdin=stdin)
        try:
            answer: JsonObject = json.loads(done.stdout)
        except ValueError:
            raise Refusal("unavailable", f"The {workload} pod failed: {complaint(done)}") from None
        if "error" in answer:
            raise Refusal.of(Problem.model_validate(answer["error"]))
        return answer

    @contextmanager
    def forwarded(
        self, service: str, port: int, *, namespace: str = NAMESPACE, local: int | None = None
    ) -> Iterator["Forward"]:
        """The service at a loopback address of this machine. No port is open to anyone else."""
        arguments = "port-forward", "--address=127.0.0.1", f"service/{service}"
        command = [*self._kubectl, f"--namespace={namespace}", *arguments, f"{local or ''}:{port}"]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as process:
            try:
                yield Forward(process, service)
            finally:
                process.terminate()


class Forward:
    def __init__(self, process: "subprocess.Popen[bytes]", service: str) -> None:
        assert process.stdout is not None
        said = b""
        while not (found := re.search(rb"Forwarding from (127\.0\.0\.1:\d+)", said)):
            if not (line := process.stdout.readline()):
                why = said.decode(errors="replace").strip()
                raise Refusal("unavailable", f"{service} cannot be reached: {why}")
            said += line
        self.url = f"http://{found[1].decode()}"
        # kubectl prints a line for each connection, and would stop once the pipe was full.
        self._reader = threading.Thread(target=process.stdout.read, daemon=True)
        self._reader.start()

    @property
    def is_open(self) -> bool:
        return self._reader.is_alive()
