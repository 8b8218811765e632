"""What the runners of any command share. Tests are known by convention, and none is planted."""

import re
import signal
from collections.abc import Sequence

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree
from fixwright.languages.commands import files_named
from fixwright.languages.protocol import Runner, Tampering
from fixwright.languages.registry import language_of_file, languages

KILLED = (128 + signal.SIGKILL, 128 + signal.SIGTERM)

_NAMED_AS_TEST = re.compile(
    r"(^|/)test[_-][^/]*$|([._-](test|spec)|Tests?|Spec|IT)\.\w+$|\.(bats|t)$"
)
_FOR_TESTS = re.compile(r"(^|/)(tests?|specs?|__tests__|testdata)/", re.IGNORECASE)
_BUILD_FILES = re.compile(
    r"""(^|/)(
      (gnu)?makefile | cmakelists\.txt | meson\.build | justfile | rakefile | gemfile(\.lock)?
    | pom\.xml | \w+\.gradle(\.kts)? | gradlew | mvnw | build\.(sbt|xml|rs) | cargo\.(toml|lock)
    | composer\.(json|lock) | phpunit\.xml.* | \.rspec | (spec|test)_helper\.\w+ | mix\.(exs|lock)
    | [^/]+\.(csproj|sln) | nextest\.toml | junit-platform\.properties
    )$""",
    re.VERBOSE,
)


class CommandRunner(Runner):
    can_narrow = False  # there is no common way to name a test

    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        self._command = profile.tests.command or ""
        # The command may start any language's runner, so every language's rules hold.
        self._rules = {each: each.rules_for(base, profile) for each in languages()}

    def holds_tests(self, path: str) -> bool:
        return bool(_NAMED_AS_TEST.search(path))

    def supports_tests(self, path: str) -> bool:
        return bool(_FOR_TESTS.search(path)) and not self.holds_tests(path)

    def protected_role(self, path: str) -> str | None:
        if path in files_named(self._command) and not self.holds_tests(path):
            return "part of the test command"
        if _BUILD_FILES.search(path.lower()):
            return "the configuration of the build or the test runner"
        roles = (rules.protected_role(path) for rules in self._rules.values())
        return next(filter(None, roles), None)

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        rules = self._rules.get(language_of_file(path))
        return rules.tampering(path, old, new) if rules else ()
