"""Opens a project's test environment: a sandbox, with its language's toolchain in it."""

from datetime import date
from pathlib import Path

from fixwright.domain.gate import Isolation
from fixwright.domain.links import Linked
from fixwright.domain.profile import Limits, Profile
from fixwright.domain.record import digest_of
from fixwright.domain.tree import Tree, own_part, tree_id
from fixwright.languages.registry import language_of, languages
from fixwright.languages.toolchains import Preinstalled
from fixwright.languages.versions import is_old, newest_or_dated
from fixwright.sandbox.dependencies import prepare
from fixwright.sandbox.environment import TestEnvironment
from fixwright.sandbox.kinds import check_isolation, choose, default_image
from fixwright.sandbox.local_environment import Layout, LocalEnvironment
from fixwright.sandbox.services import prelude_for
from fixwright.sandbox.toolchain import Toolchain


def probe(sandbox: str = "auto", image: str | None = None) -> Isolation:
    """The isolation on offer, with the default limits, or a `no_sandbox` refusal."""
    probed = choose(sandbox, image or default_image(sandbox))
    if sandbox == "kubernetes":  # a cluster can change under a process that has probed it
        check_isolation(probed)
    return probed.isolation(Limits())


def open_environment(
    base: Tree,
    profile: Profile,
    *,
    cache: Path,
    sandbox: str = "auto",
    shared: Tree | None = None,
    linked: Linked | None = None,
    committed: date | None = None,
) -> TestEnvironment:
    """A place to run any tree of this project, with the base's dependencies and `shared` files.

    `linked` fills each tree's submodules and LFS files. `committed` is the base's date.
    """
    probed = choose(sandbox, image_for(base, profile, sandbox))
    layout = Layout.around(profile.root, base, shared or {}, linked or Linked())
    prelude, stored = prelude_for(profile, probed), {**layout.shared, **base}
    variables = tuple(profile.tests.env.items())
    kit = {name: data for each in languages() for name, data in each.scratch_files(profile).items()}

    def opened(toolchain: Toolchain) -> TestEnvironment:
        dependencies = prepare(probed, toolchain, profile, cache, layout)
        environment = LocalEnvironment(
            probed, toolchain, dependencies, profile.limits, variables, layout, prelude, kit
        )
        return toolchain.around(environment, base)

    newest = toolchain_for(
        stored, profile, host_tools=probed.host_tools, filled=layout.filled(stored)
    )
    may_go_back = profile.tests.dependencies == "install"
    dated = newest.as_of(committed) if may_go_back and committed and is_old(committed) else None
    if dated is None:
        return opened(newest)
    key = [newest.cache_key(), dated.cache_key(), profile.tests.plain(), probed.host_tools]
    choice = cache / "environments" / digest_of([*key, tree_id(base)])[:32]
    return newest_or_dated(base, profile, choice, lambda: opened(newest), lambda: opened(dated))


def image_for(base: Tree, profile: Profile, sandbox: str) -> str:
    language = language_of(base, profile)
    return profile.tests.image or language.image_for(base) or default_image(sandbox)


def toolchain_for(
    base: Tree, profile: Profile, *, host_tools: bool, filled: Tree | None = None
) -> Toolchain:
    """`base` holds the shared files too. `filled` adds its submodules', in whatever language."""
    language = language_of(own_part(base), profile)
    toolchain = language.toolchain(filled or base, profile, host_tools=host_tools)
    is_supplied = profile.tests.dependencies == "image" and not host_tools
    return Preinstalled(toolchain) if is_supplied else toolchain
