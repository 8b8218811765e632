"""What `verify` and `fix` share: components of their own, and one case that always gets an end."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fixwright.domain.case import Case, Ending, Group, Origin
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.mesh.component import load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.node import Node
from fixwright.mesh.opening import new_case
from fixwright.settings import Settings


@contextmanager
def apart(settings: Settings, profiles: Path, names: Iterable[str]) -> Iterator[Node]:
    """In a realm of their own and collecting nothing, so that `up` may share the home."""
    own = settings.model_copy(update={"realm": secrets.token_hex(4), "profiles_dir": profiles})
    components = [replace(load_component(name), backgrounds=[]) for name in names]
    with in_process(own, components) as node:
        yield node


@contextmanager
def own_case(node: Node, profile: Profile, origin: Origin, about: str) -> Iterator[Case]:
    group = Group(service=profile.service, operation=about, rules=[])
    with new_case(node, profile, group, origin) as case:
        node.store.cases.open_supplied(case)
        try:
            yield case
        except Refusal as refusal:
            ending = Ending(outcome="failed", reason=str(refusal), refusal=refusal.code)
            node.store.cases.close(case, ending)
            raise
        except (KeyboardInterrupt, SystemExit):
            node.store.cases.close(case, Ending(outcome="failed", reason="It was interrupted."))
            shutil.rmtree(node.settings.profiles)
            os._exit(130)  # Python would wait for the runs; the sandbox ends them with us
