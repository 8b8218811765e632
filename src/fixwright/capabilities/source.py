"""Reading the repository. Paths are relative to the profile's `root`."""

from datetime import date

from pydantic import Field

from fixwright.capabilities.contract import Ask
from fixwright.domain.crash import Crash
from fixwright.domain.failed_runs import Commit
from fixwright.domain.observation import Observation, Raised
from fixwright.domain.privacy import Vocabulary
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.trigger import Place


class Revisions(Record):
    """The commits that a case is pinned to when it first asks."""

    branch: str
    base: str
    contract: str
    reported: str | None
    """The revision that the service says it runs."""
    serving: str | None
    """The commit of that name, if the repository has one."""


class ResolveRevisions(Ask[Revisions]):
    reported: str | None = None
    """Outside a case: the revision to find the commit of."""


class ContractText(Record):
    path: str
    text: str | None
    omitted: list[str] = Field([], exclude_if=lambda headings: not headings)
    """How each section begins that `text` leaves out."""


class ReadContract(Ask[ContractText]):
    about: str = Field(description="words or a heading")


class OpenApiFile(Record):
    path: str | None = None
    version: str = ""
    """A digest of all that is here."""
    document: JsonObject | None = None
    """With the files that it refers to."""
    problem: str | None = None


class ReadOpenApi(Ask[OpenApiFile]):
    known: str = ""
    """A version that need not be sent again."""

    @classmethod
    def capability(cls) -> str:
        return "read_openapi"


class Description(Record):
    text: str


class DescribeOperations(Ask[Description]):
    observations: list[Observation]
    with_schema: bool = False


class ReadVocabulary(Ask[Vocabulary]):
    pass


class Listing(Record):
    text: str
    omitted: int = 0


class ListFiles(Ask[Listing]):
    under: str = ""


class FileText(Record):
    path: str
    lines: str
    text: str


class ReadFile(Ask[FileText]):
    path: str
    start: int = Field(1, ge=1)
    end: int | None = Field(None, ge=1)
    candidate: str | None = None


class SearchCode(Ask[Listing]):
    pattern: str = Field(min_length=1, description="extended regex")
    under: str = ""
    context: int = Field(0, ge=0)
    candidate: str | None = None


class Excerpts(Record):
    found: list[FileText]
    omitted: int = 0


class ReadDefinition(Ask[Excerpts]):
    name: str = Field(min_length=1, description="such as Parser.parse")
    under: str = ""
    candidate: str | None = None


class FindReferences(Ask[Listing]):
    name: str = Field(min_length=1)
    under: str = ""
    candidate: str | None = None


class StartingPoints(Record):
    files: str
    """A listing, the likeliest first."""
    names: str
    """Where the text's names are defined and used."""
    sources: list[FileText]
    tests: list[FileText]
    likeliest: list[str]


class FindLeads(Ask[StartingPoints]):
    text: str


class Guides(Record):
    found: list[FileText]
    others: list[str]
    """Those that govern other folders."""


class ReadConventions(Ask[Guides]):
    paths: list[str] = []
    """The files at hand."""


class OutlineFile(Ask[Listing]):
    path: str


class ReadHistory(Ask[Listing]):
    path: str = ""
    commit: str | None = Field(None, pattern=r"^[0-9a-f]{4,40}$", description="show its diff")


class Comparison(Record):
    before: str
    after: str
    """The two commits."""
    diff: str
    shortened: bool


class CompareRevisions(Ask[Comparison]):
    """Each is a name that a deployment gives its source: a commit, a tag, or an image's tag."""

    before: str = Field(max_length=200, pattern=r"^[\w.+/-]+$")
    after: str = Field(max_length=200, pattern=r"^[\w.+/-]+$")


class Snapshot(Record):
    commit: str
    tree: str
    blob: str
    shared: str | None = None
    """The blob of the files in the profile's `include`, and of git's own above the service."""
    linked: str | None = Field(None, exclude_if=lambda blob: blob is None)
    """The blob of its submodules and LFS objects, if it has any."""
    committed: date | None = Field(None, exclude_if=lambda day: day is None)


class TakeSnapshot(Ask[Snapshot]):
    commit: str | None = Field(None, pattern=r"^[0-9a-f]{40}$")
    """Default: the case's base."""


class MoveBase(Ask[Revisions]):
    off: str
    """The base to leave. If the case has left it already, nothing moves."""


class Stack(Record):
    revision: str
    exception: Raised
    """With no message and no variables."""


class MappedStack(Record):
    type: str
    """Of the exception in its chain that is the crash."""
    places: list[Place]


class MappedStacks(Record):
    stacks: list[MappedStack]


class MapStacks(Ask[MappedStacks]):
    stacks: list[Stack]


class LocatedCrash(Record):
    crash: Crash | None
    """None for a case that has no exception."""


class LocateCrash(Ask[LocatedCrash]):
    pass


class Commits(Record):
    commits: list[Commit]
    """The oldest first."""


class ListCommits(Ask[Commits]):
    until: str
    since: str | None
