"""Making candidates and running them."""

from pydantic import Field

from fixwright.capabilities.contract import Ask
from fixwright.domain.edits import Addition, Edit, Rename
from fixwright.domain.failed_runs import Diagnosis
from fixwright.domain.forge import CiFailure
from fixwright.domain.gate import CheckResult, Note, Replayed, Verdict
from fixwright.domain.proofs import SecondOpinion
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.rules import Breach
from fixwright.domain.suspects import ContractFinding


class Candidate(Record):
    """A change to the case's base. It never changes: another edit makes another candidate."""

    base: str
    tree: str
    written: str
    """The digest of the blob that holds the files it adds or alters."""
    deleted: list[str]


class Staged(Record):
    candidate: str
    files: list[str]


class StageCandidate(Ask[Staged]):
    edits: list[Edit] = []
    append: list[Addition] = Field([], description="at a file's end")
    rename: list[Rename] = []
    delete: list[str] = []
    on: str | None = Field(None, description="a candidate")


class Verification(Record):
    """What an agent needs of a receipt."""

    candidate: str
    verdict: Verdict
    reasons: list[Note]
    cautions: list[Note]
    fail_to_pass: list[str]
    logs: dict[str, str]
    holes: list[str] = Field([], exclude_if=lambda holes: not holes)
    """What the tests would let by."""
    also_changes: list[str] = Field([], exclude_if=lambda changes: not changes)


class VerifyCandidate(Ask[Verification]):
    candidate: str


class Experiment(Record):
    summary: str
    output: str


class RunExperiment(Ask[Experiment]):
    script: str | None = Field(None, description="in the project's language")
    as_test: str | None = Field(None, description="a new path to run it at")
    command: str | None = Field(None, description="for sh")
    tests: list[str] = Field([], description="files or ids")
    candidate: str | None = None
    beside_base: bool = Field(False, description="run on both, and diff")


class BlindTests(Record):
    """A test file that was written with no sight of any candidate."""

    path: str
    content: str
    """With no `path`, why there is none."""


class RunBlindTests(Ask[SecondOpinion]):
    tests: BlindTests
    candidate: str | None = None
    """With none, they are only tried at the base, and refused unless they run."""


class Tried(Record):
    """The record that an experiment ran."""

    by: str
    candidate: str | None


class Reproduced(Record):
    """How a complaint's tests do at the base."""

    tests: list[str]
    """Its tests as the runner spells them."""
    failing: list[CheckResult] = []
    passed: int = 0
    output: str = ""


class ReproduceComplaint(Ask[Reproduced]):
    pass


class DiagnoseRun(Ask[Diagnosis]):
    commit: str
    last_green: str | None
    failure: CiFailure


class ReplayedResult(Record):
    observation: str
    result: JsonObject
    raised: str | None = None
    breaches: list[Breach]
    proves_nothing: str | None = None
    """Why not, if replay does not treat this one as the service did."""


class ReplayedResults(Record):
    results: list[ReplayedResult]
    stderr: str = ""


class ReplaySuspects(Ask[ReplayedResults]):
    candidate: str | None = None


class ReplayUse(Record):
    """How far a case can trust replay."""

    runs: bool = True
    suspects: list[str]
    """Those that replay as they were recorded. With none, the case goes on without replay."""
    left_out: list[str]
    """What it answered for the others, in sentences."""


class CalibrateReplay(Ask[ReplayUse]):
    pass


class Checked(Record):
    """Some of a case's violations, replayed on the code that it claims to fix them."""

    through: int
    right: int
    wrong: list[str]
    untold: list[str]


class CheckViolations(Ask[Checked]):
    candidate: str | None
    """The case's own fix, if it has one."""
    after: int = Field(0, ge=0, lt=2**53)


class Found(Record):
    candidate: str | None
    title: str
    cause: str
    tried: str
    diff: str


class SearchForRepair(Ask[Found]):
    tests: list[str] = Field([], description="failing ones; default: the case's own evidence")
    on: str | None = Field(None, description="a candidate that adds those tests")


class Artifact(Record):
    size: int
    text: str


class ReadArtifact(Ask[Artifact]):
    digest: str = Field(pattern=r"^[0-9a-f]{12,64}$")
    start: int = Field(0, ge=0)


class ReviewBundle(Record):
    diff: str
    tree: str


class GetReviewBundle(Ask[ReviewBundle]):
    candidate: str
    context: int = Field(20, ge=0)
    """Unchanged lines around each change."""


class Covered(Record):
    """What an agent needs of a `Coverage`, whose signed form is stored with the case."""

    covers: bool
    suspects: list[Replayed]
    fail_to_pass: list[str]
    still_failing: list[str]
    untold: list[str] = []
    """The observations about which replay could not tell."""


class ReproducingTest(Record):
    path: str
    content: str


class CheckRemediation(Ask[Covered]):
    pull_request: int
    findings: list[ContractFinding] = Field(
        [], description="only for observations that break no rule"
    )
    test: ReproducingTest | None = Field(None, description="needed where replay is not used")


class CheckDuplicate(Ask[Covered]):
    pull_request: int
    candidate: str


class CheckEarlierFix(Ask[Covered]):
    pull_request: int


class CheckBase(Ask[Covered]):
    pass


class Carried(Record):
    candidate: str | None = None
    """The same change on the new base, verified there."""
    gone: bool = False
    """The new base does not have the defect."""
    explanation: str = ""


class CarryOver(Ask[Carried]):
    candidate: str


class Witnesses(Record):
    observations: list[str]


class FindWitnesses(Ask[Witnesses]):
    among: list[str]
