"""The profile's `tests`: how the suite is run, and what it needs around it."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from fixwright.domain.profile.values import ONE_OR_MORE, Command, Inside, Patterns, matching
from fixwright.domain.record import Record
from fixwright.domain.runners import RUNNERS

PORTS = {"postgres": 5432, "redis": 6379}
"""The services that need no `command`."""

if TYPE_CHECKING:
    RunnerName = str
else:
    RunnerName = Literal[*RUNNERS]

Image = Annotated[str, matching(r"\w[\w./:@-]*", "a container image's name")]
Identifier = Annotated[str, matching(r"[A-Za-z_][\w-]{0,62}", "letters, digits, '_' or '-'")]
ServiceName = Annotated[
    str,
    BeforeValidator(lambda name: "postgres" if name == "postgresql" else name),
    matching(r"[a-z]([a-z0-9-]{0,38}[a-z0-9])?", "a name in lower case, such as postgres"),
]


class Service(Record):
    name: ServiceName = Field(description="postgres, redis, or your own name for a `command`.")
    command: Command | None = Field(None, description="Starts it in the foreground.")
    port: Annotated[int, Field(ge=1024, le=65535)] | None = Field(
        None, description="Where it listens, on 127.0.0.1."
    )
    image: Image | None = Field(None, description="Where a container or a pod finds its programs.")
    user: Identifier = Field("postgres", description="postgres: its owner. Any password will do.")
    database: Identifier | None = Field(None, description="postgres: made empty. Default: `user`.")
    env: dict[str, str] = Field({}, description="Variables for the service alone.")

    @model_validator(mode="after")
    def _can_be_started(self) -> Self:
        if not (self.port if self.command else self.name in PORTS):
            known = " and ".join(PORTS)
            raise ValueError(f"{self.name} needs `command` and `port`; only {known} need neither")
        return self

    @property
    def listens_on(self) -> int:
        return self.port or PORTS[self.name]


def _named(services: Any) -> Any:
    """`postgres` is short for `[{name: postgres}]`."""
    listed = [services] if isinstance(services, str | dict) else services
    if not isinstance(listed, list):
        return listed
    return [{"name": each} if isinstance(each, str) else each for each in listed]


Services = Annotated[
    list[Service],
    BeforeValidator(_named, json_schema_input_type=list[Service | str] | Service | str),
]


class ExtraCheck(Record):
    name: Annotated[str, Field(min_length=1, max_length=100, description="Shown in the report.")]
    command: Command = Field(description="Run in the sandbox. It passes if it exits with 0.")


class Tests(Record):
    runner: RunnerName | None = Field(None, description="Default: detected from the base revision.")
    command: Command | None = Field(
        None, description="How to start it. For junit, `{report}` is where to write the XML."
    )
    report: Inside | None = Field(
        None, description="For junit: the XML's path or glob in the tree."
    )
    image: Image | None = Field(
        None, description="The image that a container or a pod takes the language's tools from."
    )
    dependencies: Literal["install", "newest", "image"] = Field(
        "install",
        description="`newest` never falls back to the versions of the base's date. "
        "`image` has a container or a pod use the packages in `tests.image`.",
    )
    select: Patterns = Field(
        [], description="The only paths or test ids to run. Include the folder for new tests."
    )
    must_pass: Patterns = Field(
        [], description="Paths or test ids that must pass, even if they fail at the base."
    )
    checks: list[ExtraCheck] = Field([], description="What else must pass, such as a linter.")
    env: dict[str, str] = Field({}, description="Variables for every run. Agents can read them.")
    services: Services = Field([], description="Started fresh for each run, on its own loopback.")
    setup: Annotated[list[Command], ONE_OR_MORE] = Field(
        [], description="Shell commands that go before each run, once the services are up."
    )

    @model_validator(mode="after")
    def _keeps_services_apart(self) -> Self:
        names, ports = ({getattr(s, key) for s in self.services} for key in ("name", "listens_on"))
        if min(len(names), len(ports)) < len(self.services):
            raise ValueError("each of `services` needs a name and a port of its own")
        return self

    @model_validator(mode="after")
    def _finds_its_report(self) -> Self:
        names_report = bool(self.report) or "{report}" in (self.command or "")
        if (self.runner == "junit" or self.report) and not (self.command and names_report):
            raise ValueError("junit needs `command`, and either `{report}` in it or `report`")
        if self.runner == "tap" and not self.command:
            raise ValueError("tap needs `command`, which prints TAP")
        if names_report and self.runner not in (None, "junit"):
            raise ValueError(f"`report` and `{{report}}` are for junit, not for {self.runner}")
        return self

    @model_validator(mode="after")
    def _names_its_image(self) -> Self:
        if self.dependencies == "image" and not self.image:
            raise ValueError("`dependencies: image` needs `image`, the one that holds them")
        return self
