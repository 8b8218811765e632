"""Moves a job's files to its pod and back, as tar archives. One from a pod is untrusted.

One exec in the transfer sidecar runs `transfer_script.py`, which also probes the network and keeps
the pod alive.
"""

import json
import os
import shlex
import shutil
import tarfile
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import IO, Literal

from fixwright.disk.space import raise_if_lack_of_space
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import KIB
from fixwright.sandbox.environment import FETCHED_BYTES
from fixwright.sandbox.folders import copy_readable, everything_in
from fixwright.sandbox.kubernetes.api import PING_S, Channel, ExecFailed, Sink
from fixwright.sandbox.kubernetes.manifest import MOUNTS, TRANSFER_S
from fixwright.sandbox.launch import CONTROL, control_folder
from fixwright.sandbox.protocol import Job
from fixwright.sandbox.toolchain import CERTIFICATES
from fixwright.sandbox.watchdog import BoundedOutput

Canary = Literal["reached", "blocked"]

_SCRIPT = files(__package__).joinpath("transfer_script.py").read_text()

MAX_BYTES = 4 * KIB**3
MAX_MEMBERS = 1_000_000


def transfer_command(canary: tuple[str, int], wanted: Canary, patience_s: float) -> list[str]:
    return ["python3", "-ISc", _SCRIPT, MOUNTS, *map(str, canary), wanted, str(patience_s)]


class TransferSidecar:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._stderr = BoundedOutput(200)
        self._last_sent = time.monotonic()

    def deliver(self, archive: IO[bytes], folder: str = ".", *options: str) -> None:
        size = archive.seek(0, os.SEEK_END)
        archive.seek(0)
        self._request(unpack=folder, bytes=size, options=options)
        while data := archive.read(256 * KIB):
            self._channel.send(data)

    def canary(self) -> str:
        """What the probe found, once it has ended and all that was delivered is in place."""
        said = bytearray()
        self._request(report=True)
        self._listen(said.extend, until=lambda: said.endswith(b"\n"))
        return said.decode().strip()

    def keep_alive(self) -> None:
        if time.monotonic() - self._last_sent > PING_S:
            self._last_sent = time.monotonic()
            self._channel.send(b"\n")

    def fetch_files(self, names: Sequence[str], archive: Sink) -> None:
        self._request(files=list(names), bytes=FETCHED_BYTES)
        self._listen(archive, until=lambda: self._channel.exit_code == 0)

    def fetch_environment(self, archive: Sink) -> None:
        self._request(environment=True)
        self._listen(archive, until=lambda: self._channel.exit_code == 0)

    def _request(self, **request: object) -> None:
        self._channel.send(json.dumps(request).encode() + b"\n")

    def _listen(self, sink: Sink, until: Callable[[], bool]) -> None:
        deadline = time.monotonic() + TRANSFER_S
        while not until():
            if self._channel.exit_code is not None:
                said = self._stderr.text().strip() or "killed"
                raise ExecFailed(f"its `porter` container ended: {said}")
            if time.monotonic() > deadline:
                raise ExecFailed(f"moving its files took more than {TRANSFER_S} s")
            self._channel.receive(sink, self._stderr.add, PING_S)


def send_job(job: Job, transfer: TransferSidecar) -> None:
    folders = job.folders
    own = {"tree": folders.tree, "scratch": folders.scratch, "tmp": folders.tmp}
    with tempfile.TemporaryFile() as archive:
        pack(own | {"control": _pod_control_folder(job)}, archive)
        transfer.deliver(archive)

    if not job.writes_environment and (packed := packed_environment(folders.environment)):
        with packed.open("rb") as environment:
            transfer.deliver(environment, "environment", "--gzip")


def fetch_results(job: Job, transfer: TransferSidecar) -> None:
    """Leave the host's folders as a sandbox that shares them would have."""
    with tempfile.TemporaryFile() as archive:

        def keep(data: bytes) -> None:
            if archive.tell() + len(data) > MAX_BYTES:
                raise BadArchive("it is too large")
            archive.write(data)

        try:
            if job.writes_environment:
                transfer.fetch_environment(keep)
            else:
                transfer.fetch_files(list(dict.fromkeys(job.wanted)), keep)
            archive.seek(0)
            folder = job.folders.environment if job.writes_environment else job.folders.scratch
            extract(archive, folder)
        except BadArchive as fault:
            code = "dependencies_failed" if job.writes_environment else "bad_tree"
            raise Refusal(code, f"What the sandbox made cannot be taken back: {fault}.") from None


def _pod_control_folder(job: Job) -> Path:
    control = job.folders.tree.with_name("control")
    control.mkdir()

    variables = dict(job.variables)
    for name in CERTIFICATES:
        path = Path(variables.get(name, "")).absolute()
        if name in variables and path in job.readable and path.exists():
            copy_readable(path, control / name)
            variables[name] = f"{CONTROL}/{name}"

    control_folder(replace(job, variables=variables))
    start = f"exec /bin/sh {CONTROL}/launch {shlex.join(job.command)} < {CONTROL}/input\n"
    (control / "start").write_bytes(os.fsencode(start))
    return control


class BadArchive(Exception):
    """It is too large, malformed, or tries to reach outside its folder."""


def pack(folders: Mapping[str, Path], file: IO[bytes]) -> None:
    """What the folders hold, under those names. They themselves are the pod's mount points."""
    with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, folder in folders.items():
            _add(archive, folder, name)


def packed_environment(folder: Path) -> Path | None:
    """A sealed environment, compressed once and kept beside it; None if it is empty."""
    if not any(folder.iterdir()):
        return None
    made = folder.stat()  # a folder that was deleted and prepared again is another
    packed = folder.with_name(f"{folder.name}.{made.st_mtime_ns}.tar.gz")
    if packed.exists():
        return packed

    with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
        partial = Path(aside, "partial")
        with tarfile.open(partial, "w:gz", compresslevel=1, format=tarfile.GNU_FORMAT) as archive:
            _add(archive, folder, ".")
        partial.rename(packed)
    for stale in set(folder.parent.glob(f"{folder.name}.*.tar.gz")) - {packed}:
        stale.unlink(missing_ok=True)
    return packed


def _add(archive: tarfile.TarFile, folder: Path, name: str) -> None:
    for path in everything_in(folder):
        if path != folder:
            archive.add(path, f"{name}/{path.relative_to(folder)}", recursive=False)


def extract(file: IO[bytes], folder: Path, most_bytes: int = MAX_BYTES) -> None:
    """Fill an empty folder with plain files, folders and links, and leave out all else.

    A link may point anywhere, as `bin/python` must. Nothing is written through one: each parent
    is a folder that this call made, and nothing that exists is opened or replaced. (The `data`
    filter of `tarfile` refuses absolute links.)
    """
    made = {folder}
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for count, member in enumerate(archive, 1):
                most_bytes -= max(member.size, 0)
                if most_bytes < 0 or count > MAX_MEMBERS:
                    raise BadArchive("it is too large")
                _place(archive, member, folder, made)
    except (tarfile.TarError, OSError, ValueError, OverflowError) as error:
        raise_if_lack_of_space(error)
        raise BadArchive(str(error)) from None


def _place(archive: tarfile.TarFile, member: tarfile.TarInfo, root: Path, made: set[Path]) -> None:
    name = Path(member.name)
    if name.is_absolute() or ".." in name.parts:
        raise BadArchive(f"{member.name!r} is outside its folder")

    deepest = name if member.isdir() else name.parent
    for step in [*reversed(deepest.parents), deepest]:
        if root / step not in made:
            (root / step).mkdir()
            made.add(root / step)

    place = root / name
    if member.issym():
        place.symlink_to(member.linkname)
    elif member.isreg() and (content := archive.extractfile(member)):
        with place.open("xb") as file:
            shutil.copyfileobj(content, file)
        place.chmod(0o755 if member.mode & 0o100 else 0o644)
        os.utime(place, (member.mtime, member.mtime))  # bytecode is valid only for that time
