"""Builds an image, named after what goes into it, and gets it to the cluster's nodes."""

import shlex
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from deployer import CHECKOUT
from deployer.cluster import Cluster
from deployer.kind import Kind
from deployer.programs import host_architecture
from deployer.shell import attempt, run
from deployer.target import Target
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import BadInput
from fixwright.domain.record import JsonObject, digest, digest_of

# An attestation would make the archive an index of several manifests, which Kind cannot load.
_ONE_MANIFEST = {"BUILDX_NO_DEFAULT_ATTESTATIONS": "1"}


@dataclass(frozen=True)
class Image:
    repository: str
    tag: str

    def __str__(self) -> str:
        return f"{self.repository}:{self.tag}"


class Images:
    def __init__(self, target: Target, terminal: Terminal, cluster: Cluster | None = None) -> None:
        self._target, self._terminal, self._cluster = target, terminal, cluster
        self._builder = target.builder or _find_builder()
        if not shutil.which(self._builder):
            raise BadInput(f"The builder {self._builder} is not installed.")
        if cluster and not target.is_kind and bool(target.push_to) == bool(target.load_with):
            raise BadInput(
                f"Say in one way how images reach {cluster.context}: --push-to REGISTRY/PREFIX, "
                "or --load-with COMMAND, which is given an image archive."
            )

    def fixwright(self) -> Image:
        allowed = (CHECKOUT / ".dockerignore").read_text().splitlines()
        inputs = [CHECKOUT / line[1:] for line in allowed if line.startswith("!")]
        return self.make("fixwright", CHECKOUT / "Dockerfile", CHECKOUT, inputs)

    def make(self, name: str, recipe: Path, folder: Path, inputs: Iterable[Path]) -> Image:
        target, nodes = self._target, self._cluster.every("nodes") if self._cluster else []
        architectures = sorted({node["status"]["nodeInfo"]["architecture"] for node in nodes})
        architecture = architectures[0] if architectures else host_architecture()
        if len(architectures) > 1:
            self._terminal.warn(f"Images are for {architecture} alone: set a `nodeSelector`.")

        flags = [f"--platform=linux/{architecture}", *shlex.split(target.build_flags or "")]
        flags += [f"--build-arg=BASE={target.base_image}"] if target.base_image else []
        tag = digest_of([recipe.read_text(), flags, _contents(folder, inputs)])[:12]
        image = Image(f"{(target.push_to or 'localhost').rstrip('/')}/{name}", tag)

        if nodes and all(str(image) in _held_by(node) for node in nodes):
            return image
        if not self._has(image):
            self._terminal.say(f"Building {image}...")
            layers = ["--layers"] if self._builder == "buildah" else []
            arguments = *layers, *flags, f"--tag={image}", f"--file={recipe}", str(folder)
            run(self._builder, "build", *arguments, env=_ONE_MANIFEST | _engine_of(self._builder))
        if self._cluster:
            self._deliver(image)
        return image

    def _has(self, image: Image) -> bool:
        inspect = (
            ["inspect", "--type=image"] if self._builder == "buildah" else ["image", "inspect"]
        )
        return attempt(self._builder, *inspect, str(image)).returncode == 0

    def _deliver(self, image: Image) -> None:
        if self._target.push_to:
            self._terminal.say(f"Pushing {image}...")
            run(self._builder, "push", str(image))
            return

        self._terminal.say(f"Loading {image}...")
        with tempfile.TemporaryDirectory(prefix="fixwright-") as folder:
            archive = Path(folder, "image.tar")
            if self._builder == "buildah":
                run("buildah", "push", str(image), f"docker-archive:{archive}:{image}")
            else:
                run(self._builder, "save", f"--output={archive}", str(image))
            if self._target.load_with:
                run(*shlex.split(self._target.load_with), archive)
            else:
                Kind(self._target, self._terminal).load(archive)


def _find_builder() -> str:
    for name in ("docker", "podman", "buildah"):
        if shutil.which(name) and attempt(name, "info").returncode == 0:
            return name
    raise BadInput("Images need Docker, Podman or Buildah, and none of them answers.")


def _engine_of(builder: str) -> dict[str, str]:
    """Docker refuses BuildKit without its buildx plugin, and the recipes need neither."""
    has_buildx = builder != "docker" or attempt(builder, "buildx", "version").returncode == 0
    return {"DOCKER_BUILDKIT": "1" if has_buildx else "0"}


def _contents(folder: Path, inputs: Iterable[Path]) -> dict[str, str]:
    found = (path for each in inputs for path in (each, *each.rglob("*")) if path.is_file())
    named = {path.relative_to(folder): path for path in found}
    return {
        name.as_posix(): digest(path.read_bytes())
        for name, path in named.items()
        if {"__pycache__", ".git"}.isdisjoint(name.parts)
    }


def _held_by(node: JsonObject) -> set[str]:
    return {name for image in node["status"].get("images", []) for name in image.get("names") or []}
