"""Who may call, and under which profile: read-only configuration, reread when it changes.

None of this comes from the database, so a row cannot make anyone trusted.
"""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from fixwright.adapters.files import locked, read_text, write_whole
from fixwright.adapters.named_secrets import conceal_tokens
from fixwright.adapters.profile_file import load_profile
from fixwright.adapters.signing import ProofT, SigningKey, open_proof
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.proofs import Envelope
from fixwright.domain.record import Record, explain
from fixwright.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")


class Identity(Record):
    public_key: str
    registers: list[str]
    """The capabilities that it may offer. `PREFIX*` stands for any that it finds at run time."""

    @property
    def named(self) -> list[str]:
        return [each for each in self.registers if not each.endswith("*")]

    def has_prefix_of(self, capability: str) -> bool:
        return capability.startswith(tuple(e[:-1] for e in self.registers if e.endswith("*")))


class _Watched(Generic[T]):
    """The files of one folder, by stem. A file that turns bad keeps its last good reading."""

    def __init__(self, folder: Path, suffix: str, load: Callable[[Path], T]) -> None:
        self._folder, self._suffix, self._load = folder, suffix, load
        self._read: dict[str, tuple[tuple[int, ...], T]] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob(f"*{self._suffix}"))

    def get(self, name: str) -> T | None:
        path = self._folder / f"{name}{self._suffix}"
        if "/" in name or (stamp := _stamp(path)) is None:
            return None

        with self._lock:
            last = self._read.get(name)
            if last is None or last[0] != stamp:
                try:
                    self._read[name] = stamp, self._load(path)
                except BadInput as error:
                    if last is None:
                        raise
                    log.error("keeping the last good version: %s", error)
                    self._read[name] = stamp, last[1]
            return self._read[name][1]


def _stamp(path: Path) -> tuple[int, ...] | None:
    """A link counts without its target, which an editor or git removes for a moment to save it."""
    for look in (path.stat, path.lstat):
        with suppress(OSError, ValueError):
            status = look()
            return status.st_ino, status.st_mtime_ns, status.st_size
    return None


class Trust:
    def __init__(self, config: Path, profiles: Path | None = None) -> None:
        self._identities = _Watched(config / "identities", ".json", _load_identity)
        self._profiles = _Watched(profiles or config / "profiles", ".yaml", _load_named_profile)

    def identity(self, name: str) -> Identity:
        if identity := self._identities.get(name):
            return identity
        raise Refusal("unauthenticated", f"No key is configured for {name[:60]!r}.")

    def may_offer(self, component: str, capability: str) -> bool:
        identity = self._identities.get(component)
        is_named = identity is not None and capability in identity.named
        return is_named or self.may_find(component, capability)

    def may_find(self, component: str, capability: str) -> bool:
        """A prefix never reaches a name that some identity has in full."""
        identity = self._identities.get(component)
        if identity is None or not identity.has_prefix_of(capability):
            return False
        everyone = filter(None, map(self._identities.get, self._identities.names()))
        return not any(capability in each.registers for each in everyone)

    def open(self, envelope: Envelope, kind: type[ProofT]) -> ProofT:
        """The proof, if the one component that may sign its kind did."""
        return open_proof(envelope, kind, self.identity(kind.signer).public_key)

    def services(self) -> list[str]:
        return self._profiles.names()

    def profile(self, service: str) -> Profile:
        if profile := self._profiles.get(service):
            return profile
        raise Refusal("no_profile", f"No profile is installed for {service}.")


def _load_identity(path: Path) -> Identity:
    try:
        return Identity.model_validate_json(read_text(path))
    except ValidationError as error:
        raise BadInput(f"{path}: {explain(error)}") from None


def _load_named_profile(path: Path) -> Profile:
    profile = load_profile(path.resolve())
    if profile.service != path.stem:
        raise BadInput(f"{path.resolve()}: `service` was {path.stem}. Restart to rename it.")
    conceal_tokens(profile)
    return profile


def key_file(settings: Settings, name: str) -> Path:
    return settings.keys / f"{name}.pem"


def enrol(settings: Settings, name: str, registers: Iterable[str] = ()) -> None:
    """Give `name` a key, once, and let it offer those capabilities. For this machine's operator."""
    _require_own(settings)
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    path = key_file(settings, name)
    with locked(path.parent / ".lock"):
        if not path.exists():
            SigningKey().save(path)
        identity = Identity(public_key=SigningKey.load(path).public, registers=sorted(registers))
        file = settings.config / "identities" / f"{name}.json"
        if not file.exists() or file.read_text() != identity.model_dump_json():
            write_whole(file, identity.model_dump_json())


def install_profiles(settings: Settings, paths: Iterable[Path]) -> None:
    """Maintain exactly these services. Each is a link, so an edit takes effect with no restart."""
    _require_own(settings)
    by_service: dict[str, Path] = {}
    for path in paths:
        service = load_profile(path).service
        if by_service.setdefault(service, path.resolve()) != path.resolve():
            raise BadInput(f"{by_service[service]} and {path} both describe {service}.")

    folder = settings.config / "profiles"
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / ".lock"):
        _link_exactly(folder, {folder / f"{name}.yaml": path for name, path in by_service.items()})


def _require_own(settings: Settings) -> None:
    if settings.provisioned:
        raise BadInput(
            "FIXWRIGHT_KEYS_DIR is set, so keys and profiles come from the cluster, and this "
            "command needs its own. Run it on your machine."
        )


def _link_exactly(folder: Path, wanted: dict[Path, Path]) -> None:
    """Components may be reading, so a service that stays is never absent, even for a moment."""
    own_files = {file for file in wanted if file.exists() and not file.is_symlink()}
    for file in own_files:
        if not file.samefile(wanted[file]):
            raise BadInput(
                f"{file} already describes {file.stem}. Remove it to use {wanted[file]}."
            )

    for link in wanted.keys() - own_files:
        part = link.with_suffix(".part")
        part.unlink(missing_ok=True)
        part.symlink_to(wanted[link])
        part.replace(link)
    for link in folder.glob("*.yaml"):
        if link.is_symlink() and link not in wanted:
            link.unlink()
