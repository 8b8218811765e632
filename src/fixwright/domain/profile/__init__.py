"""The owner's profile, `fixwright.yaml`: the only authority on what may be run and changed."""

import re
import shlex
from collections import Counter
from typing import Annotated, Any, Self

from pathspec import GitIgnoreSpec
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from fixwright.domain.cel import Expression
from fixwright.domain.profile.checks import CrossCheck as CrossCheck
from fixwright.domain.profile.credentials import OwnCredentials
from fixwright.domain.profile.mcp_servers import McpServers
from fixwright.domain.profile.tests import Tests
from fixwright.domain.profile.values import (
    ONE_OR_MORE,
    Command,
    Inside,
    Patterns,
    Slug,
    Url,
    Variable,
    dotted,
    matching,
)
from fixwright.domain.record import JsonObject, Record, compact, digest_of
from fixwright.domain.revisions import RevisionForms

PROFILE_FILE = "fixwright.yaml"
KIB = 1024
READY_DRIVER = "fixwright_replay"

_PLACEHOLDER = re.compile(r"\{(title|service|case)\}")


def _compiles(source: str) -> str:
    return Expression(source).source


def _as_source(value: Any) -> Any:
    """A bare number, boolean or null is CEL for that value."""
    if value in ("True", "False", "TRUE", "FALSE"):
        return value.lower()
    return compact(value) if value is None or isinstance(value, bool | int | float) else value


def _gitignore(patterns: list[str]) -> list[str]:
    """To git, `./src` matches nothing. It is meant as `/src`."""
    patterns = [re.sub(r"^(!?)\./", r"\1/", pattern) for pattern in patterns]
    GitIgnoreSpec.from_lines(patterns)
    return patterns


def _without_login(url: str) -> str:
    if re.match(r"\w+://[^/]*@", url):
        raise ValueError("a profile is committed, so use `username` and `password_env`")
    return url


def _subject_line(form: str) -> str:
    form = form.strip()
    if "{title}" not in form or "\n" in form or re.search("[{}]", _PLACEHOLDER.sub("", form)):
        raise ValueError("must be one line with {title}, and perhaps {service} and {case}")
    return form


Cel = Annotated[
    str,
    BeforeValidator(_as_source, json_schema_input_type=str | float | bool | None),
    AfterValidator(_compiles),
]
Scope = Annotated[Patterns, AfterValidator(_gitignore)]
Revision = Annotated[
    str, matching(r"(?![-./]|.*@\{)[^\x00-\x20~^:?*\[\\]+", "a branch, a tag or a commit")
]
RecordUrl = Annotated[Url, matching(r".*\{record_id\}.*", "an address with {record_id} in it")]
ResultField = Annotated[
    str,
    BeforeValidator(dotted),
    matching(r"result(\.(?!\*)[^.\s]+)+", "one field, such as result.total"),
]
PrivateField = Annotated[
    str,
    BeforeValidator(dotted),
    matching(r"(request|result)(\.[^.\s,\[]+)+", "a field such as request.email"),
]
BranchPrefix = Annotated[
    str,
    matching(
        r"(?!.*(\.\.|\.lock/))([A-Za-z0-9_][A-Za-z0-9_.-]*/)*[A-Za-z0-9_][A-Za-z0-9_.-]*/?",
        "the start of a branch's name, such as bots/fix-",
    ),
]
CommitFormat = Annotated[str, AfterValidator(_subject_line)]
Reviewer = Annotated[
    str,
    AfterValidator(lambda name: name.removeprefix("@")),
    matching(r"[\w-][\w.-]*(/[\w.-]+)?", "a login, or a team as ORG/TEAM"),
]
Query = Annotated[str, AfterValidator(str.strip), matching(r"(?s).+", "a PromQL expression")]
DeploymentName = Annotated[
    str, matching(r"[a-z0-9][a-z0-9-]*/[a-z0-9][a-z0-9.-]*", "NAMESPACE/NAME, such as shop/web")
]
AppName = Annotated[
    str,
    matching(r"[^\W\d][\w.]*:\w+(\(\))?", "MODULE:NAME or MODULE:FACTORY(), such as shop.wsgi:app"),
]
Count = Annotated[int, Field(gt=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Contract(Record):
    path: Inside = Field("CONTRACT.md", description="What the service promises, in prose.")
    openapi: Inside | None = Field(None, description="The OpenAPI file that answers must keep to.")
    revision: Revision | None = Field(None, description="The revision to read. Default: the base.")

    @property
    def files(self) -> list[str]:
        has_prose = "path" in self.model_fields_set or not self.openapi
        return [*([self.path] if has_prose else []), *filter(None, [self.openapi])]


class Evidence(Record):
    token_env: Variable | None = Field(
        None, description="The variable with the bearer token for the three addresses."
    )
    feed: Url | None = Field(None, description="The address of the feed.")
    record: RecordUrl | None = Field(None, description="Gives what was stored for `{record_id}`.")
    release: Url | None = Field(None, description="Gives the revision, image and settings.")
    sample: float = Field(
        0,
        ge=0,
        le=1,
        description="The share of other requests for a model to judge by the contract.",
    )
    private: Annotated[list[PrivateField], ONE_OR_MORE] = Field(
        [], description="Fields that always get a stand-in."
    )
    public: Annotated[list[PrivateField], ONE_OR_MORE] = Field(
        [], description="Fields that need no stand-in."
    )
    poll_s: Seconds = Field(5, description="Seconds between reads of the feed.")
    keep_days: Annotated[float, Field(gt=0, allow_inf_nan=False)] = Field(
        30, description="How long a raw observation is stored."
    )


class Exceptions(Record):
    ignore_types: Patterns = Field([], description="Types that open no case. `*` is any text.")
    ignore_environments: Patterns = Field([], description="Environments that open no case.")


class Rule(Record):
    name: Annotated[str, Field(min_length=1, max_length=100, description="Unique in the profile.")]
    when: Cel | None = Field(None, description="Which observations it covers. Default: all.")
    expect: dict[ResultField, Cel] = Field({}, description="The right value of each field.")
    holds: Cel | None = Field(None, description="A condition that must be true.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.expect and self.holds is None:
            raise ValueError(f'rule "{self.name}" checks nothing: give it `expect` or `holds`')
        return self


class Replay(Record):
    command: Command | None = Field(None, description="A replay driver of your own.")
    app: AppName | None = Field(
        None, description="Or an ASGI or WSGI app, as `MODULE:NAME` or `MODULE:FACTORY()`."
    )
    fixtures: Patterns = Field([], description="For a Django `app`: loaded before each replay.")
    related_by: Cel | None = Field(
        None, description="Earlier observations with this expression's value are replayed first."
    )

    @model_validator(mode="after")
    def _has_one_driver(self) -> Self:
        if bool(self.command) == bool(self.app):
            raise ValueError("give either `command` or `app`")
        if self.fixtures and not self.app:
            raise ValueError("`fixtures` are for `app`")
        return self

    @property
    def driver(self) -> str:
        ready = ["python", "-m", READY_DRIVER, self.app or "", *self.fixtures]
        return self.command or shlex.join(ready)


class Index(Record):
    url: Annotated[Url, AfterValidator(_without_login)] = Field(description="Its /simple address.")
    username: str = Field("__token__", min_length=1, description="Its login.")
    password_env: Variable | None = Field(None, description="The variable with its password.")


Indexes = Annotated[
    list[Index],
    BeforeValidator(
        lambda value: [value] if isinstance(value, dict) else value,
        json_schema_input_type=list[Index] | Index,
    ),
]


class Changes(Record):
    allow: Scope = Field(["**"], description="What a candidate may change, as in .gitignore.")
    protect: Scope = Field([], description="What it may not, whatever `allow` says.")
    allow_test_changes: bool = Field(
        False, description="An altered existing test is then a caution, and not a rejection."
    )

    def allows(self, path: str) -> bool:
        return GitIgnoreSpec.from_lines(self.allow).match_file(path)

    def protects(self, path: str) -> bool:
        return GitIgnoreSpec.from_lines(self.protect).match_file(path)


class Publishing(Record):
    branch_prefix: BranchPrefix = Field("fixwright/", description="The case's id follows it.")
    commit_format: CommitFormat = Field(
        "{title}", description="The commit's subject, from `{title}`, `{service}` and `{case}`."
    )
    labels: Patterns = Field([], description="Put on each pull request.")
    reviewers: Annotated[list[Reviewer], ONE_OR_MORE] = Field(
        [], description="Logins, or teams as `ORG/TEAM`."
    )
    draft: bool = Field(True, description="False opens it ready for review.")
    fork: str | None = Field(None, description="Push to this fork.")
    hold: bool = Field(False, description="Push nothing until a person runs `fixwright approve`.")
    hold_ci: bool = Field(True, description="False lets your CI run code that nobody has read.")
    allow_offline: bool = Field(
        False,
        description="Push a repair made with no model to a remote that is not a local folder.",
    )
    issue_label: Annotated[str, Field(min_length=1)] = Field(
        "fixwright", description="The label that turns an issue into a case."
    )
    poll_s: Seconds = Field(60, description="Seconds between checks of the forge.")

    def subject(self, **values: str) -> str:
        return _PLACEHOLDER.sub(lambda found: values[found[1]], self.commit_format)


class Ci(Record):
    repair: bool = Field(False, description="Open a case when a run on the base branch fails.")
    workflows: Patterns = Field([], description="The names of the runs that count. Default: all.")


class Budget(Record):
    tokens_per_case: Count = Field(200_000, description="Past it, the case ends `over_budget`.")
    usd_per_case: Dollars = Field(1, description="The same in dollars, if the price is known.")
    usd_per_day: Dollars = Field(10, description="Past it, work waits for the next day, in UTC.")
    cases_per_hour: Annotated[int, Field(ge=0)] = Field(6, description="Further cases wait.")
    open_drafts: Annotated[int, Field(ge=0)] | None = Field(
        None, description="Further cases wait. Default: 5 for crashes, else no limit."
    )


class Assessments(Record):
    recheck_after_s: Seconds = Field(
        86_400, description="How long before an ended case's violations open another."
    )


class Approvals(Record):
    wait_s: Seconds = Field(86_400, description="How long a destructive call waits for an answer.")
    valid_s: Seconds = Field(900, description="How long an approval lasts.")


class Signals(Record):
    """PromQL, each giving one series."""

    p95_ms: Query | None = Field(None, description="PromQL: the 95th percentile of latency.")
    error_percent: Query | None = Field(None, description="PromQL: failed requests.")
    requests_per_s: Query = Field(description="PromQL: throughput.")
    saturation_percent: Query | None = Field(
        None, description="PromQL: use of the scarcest resource."
    )

    @model_validator(mode="after")
    def _shows_harm(self) -> Self:
        if not (self.p95_ms or self.error_percent):
            raise ValueError("give `p95_ms`, `error_percent` or both")
        return self

    @property
    def queries(self) -> dict[str, str]:
        return self.model_dump(exclude_none=True)


class Incidents(Record):
    match: dict[str, str] = Field(
        {}, description="The labels of this service's alerts. Default: `service`, with its name."
    )
    prometheus: Url = Field(description="Its address.")
    token_env: Variable | None = Field(None, description="The variable with its bearer token.")
    signals: Signals
    deployments: Annotated[list[DeploymentName], ONE_OR_MORE] = Field(
        [], description="The only Deployments that may be read or rolled back, as `NAMESPACE/NAME`."
    )
    context: str | None = Field(None, description="Outside a cluster: the kubeconfig's context.")
    window_s: Seconds = Field(3_600, description="How far back the signals are read.")
    step_s: Annotated[int, Field(gt=0)] = Field(60, description="Seconds between samples.")
    lag_s: Seconds = Field(600, description="How long after a deployment its harm may begin.")
    recovery_s: Seconds = Field(900, description="How long the signals get to recover.")
    open_repair: bool = Field(False, description="Open a repair case from a mitigated incident.")


class Limits(Record):
    observation_bytes: Count = Field(256 * KIB, description="The size of one observation.")
    observation_depth: Annotated[int, Field(gt=0, le=128)] = Field(
        32, description="Its nesting, up to 128."
    )
    candidate_files: Count = Field(20, description="The files that a candidate may change.")
    candidate_bytes: Count = Field(KIB * KIB, description="Their total size.")
    job_s: Seconds = Field(600, description="Seconds for one run in the sandbox.")
    test_s: Seconds = Field(60, description="Seconds for one test.")
    search_s: Seconds = Field(60, description="Seconds to find an edit, and again to compare it.")
    compare_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] = Field(
        30, description="Seconds to compare old with new, or half the suite's if more. 0 is off."
    )
    memory_mib: Count = Field(2 * KIB, description="A run's memory.")
    processes: Count = Field(512, description="A run's processes and threads.")
    output_bytes: Count = Field(512 * KIB, description="Kept from each end of a run's output.")
    plan_steps: Count = Field(20, description="The steps in one plan.")
    phases: Count | None = Field(
        None, description="An agent's plans. Default: 12, and the repairer's budget is its limit."
    )
    rounds: Count = Field(3, description="How often a case may call the repairer.")
    attempts: Count = Field(4, description="How many candidates it may verify in each round.")
    revisions: Annotated[int, Field(ge=0)] = Field(
        3, description="How often a pull request may be revised."
    )


class Profile(Record):
    version: Annotated[int, Field(ge=1, le=1, description="Always 1.")]
    service: Slug = Field(description="Its name.")
    repository: str | None = Field(
        None, description="A git remote or a path. Default: the one that holds this file."
    )
    base_branch: Revision | None = Field(None, description="Default: the repository's own.")
    root: Inside = Field(".", description="The service's folder. Other paths are relative to it.")
    include: Annotated[list[Inside], ONE_OR_MORE] = Field(
        [], description="Shared folders and files that it needs, from the repository's top."
    )
    hide: Scope = Field([], description="What no agent and no run may read, as in .gitignore.")
    revisions: RevisionForms = Field({}, description="Maps reported revisions to commits or tags.")
    indexes: Indexes = Field([], description="Python package indexes, tried before the default.")
    contract: Contract = Contract()
    evidence: Evidence = Evidence()
    exceptions: Exceptions = Exceptions()
    rules: list[Rule] = Field([], description="What must be true of each observation.")
    checks: list[CrossCheck] = Field([], description="What must be true across requests.")
    replay: Replay | None = None
    tests: Tests = Tests()
    changes: Changes = Changes()
    publication: Publishing = Publishing()
    ci: Ci = Ci()
    credentials: OwnCredentials = OwnCredentials()
    budget: Budget = Budget()
    assessments: Assessments = Assessments()
    incidents: Incidents | None = None
    mcp: McpServers = Field([], description="Servers whose tools the agents may call.")
    approvals: Approvals = Approvals()
    limits: Limits = Limits()

    @field_validator("rules", "checks")
    @classmethod
    def _named_once(cls, named: list[Any], so_far: ValidationInfo) -> list[Any]:
        for name, count in Counter(each.name for each in named).items():
            if count > 1:
                raise ValueError(f'two {so_far.field_name} are named "{name}"')
        return named

    @field_validator("include")
    @classmethod
    def _beside_the_root(cls, include: list[str], so_far: ValidationInfo) -> list[str]:
        root = so_far.data.get("root")
        for place in include:
            if root in (".", place) or place.startswith(f"{root}/"):
                raise ValueError(f"{place} is in `root` already")
        return include

    @property
    def has_checks(self) -> bool:
        """Whether it has an OpenAPI file or checks across requests."""
        return bool(self.checks or self.contract.openapi)

    @property
    def finds_violations(self) -> bool:
        return bool(self.rules) or self.has_checks

    @property
    def standard(self) -> str:
        """A digest of what a candidate is held to. Budgets and addresses are no part of that."""
        judging = {"root", "include", "hide", "contract", "rules", "replay", "tests", "changes"}
        return digest_of(self.model_dump(mode="json", include=judging, exclude_defaults=True))

    @property
    def digest(self) -> str:
        """Defaults are left out, so that a release which adds a field changes no digest."""
        return digest_of(self.model_dump(mode="json", exclude_defaults=True))


def profile_schema() -> JsonObject:
    """What `fixwright.schema.json` holds, for editors. It cannot check an expression."""
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **Profile.model_json_schema(), "title": PROFILE_FILE}
