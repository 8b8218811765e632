"""The telemetry that a service already sends, and the steps that bring its crashes to fixwright.

A step only ever adds to what the team has. The words and the lines are in `steps.toml`.
"""

import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Literal

from fixwright import forges
from fixwright.domain.record import Record

Language = Literal["python", "node", "go", "other"]

_SOURCE: dict[Language, re.Pattern[str]] = {
    "python": re.compile(r".*\.py"),
    "node": re.compile(r".*\.[cm]?[jt]s"),
    "go": re.compile(r".*\.go"),
}
_MANIFEST: dict[Language, re.Pattern[str]] = {
    "python": re.compile(
        r"requirements[^/]*(/[^/]*)?\.txt|pyproject\.toml|setup\.(py|cfg)|Pipfile"
    ),
    "node": re.compile(r"package\.json"),
    "go": re.compile(r"go\.mod"),
}
_SERVER = {
    "python": re.compile(r"(?i)\b(django|flask|fastapi|starlette|litestar|quart|aiohttp|falcon)\b"),
    "node": re.compile(r'"(express|fastify|koa|hono|next|@nestjs/core|@hapi/hapi)"'),
    "go": re.compile(r"(?m)^module "),
}
_HAS_MIDDLEWARE = re.compile(r'"(express|fastify|@nestjs/core)"')
_LAUNCHER = re.compile(r"(.*/)?(Dockerfile[^/]*|Procfile|Makefile|[^/]*\.(sh|ya?ml)|package\.json)")
_NOT_SERVED = re.compile(
    r"(^|/)(tests?|__tests__|docs?|examples?|scripts|static|public|vendor|node_modules)/"
    rf"|(^|/)({'|'.join(map(re.escape, forges.config_folders()))})/"
    r"|(^|/)(test_|conftest)|[._](test|spec|min)\.\w+$"
)
_COMMENT = re.compile(r"(?m)^\s*(#|//).*")

_SENTRY = {
    "python": re.compile(r"sentry_sdk(\.init\(|\s+import\s.*\binit\b|\s+as\s)"),
    "node": re.compile(r"(?s)^(?=.*@sentry/(?!browser|react|vue|angular))(?=.*\binit\()"),
    "go": re.compile(r"\bsentry\.Init\("),
}
_OPENTELEMETRY = {
    "python": re.compile(r"\bset_tracer_provider\("),
    "node": re.compile(r"\bnew (\w+\.)?(NodeSDK|\w*TracerProvider)\("),
    "go": re.compile(r"(?<!Noop)(?<!noop\.)\bNewTracerProvider\("),
}
_STARTS_OPENTELEMETRY = re.compile(
    r"opentelemetry-instrument\b(?!ation)|auto-instrumentations-node/register"
)
_ZERO_CODE_PACKAGE = re.compile(r"opentelemetry-distro|@opentelemetry/auto-instrumentations-node")
_SENTRY_PACKAGE = re.compile(r"sentry[-_]sdk|@sentry/(node|nestjs|nextjs)\b|getsentry/sentry-go")
_ENTRY = {
    "python": re.compile(r"\b(FastAPI|Flask|Starlette|Quart|Litestar)\(|(?m:^ROOT_URLCONF\b)"),
    "go": re.compile(r"(?m)^func main\("),
}
_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}


class Step(Record):
    name: str
    do: str
    lines: str


class Telemetry(Record):
    language: Language
    found: dict[str, str]
    """For each of Sentry and OpenTelemetry that the service uses, the file that shows it."""
    steps: list[Step]


def is_relevant(path: str) -> bool:
    patterns = [*_SOURCE.values(), *_MANIFEST.values(), _LAUNCHER]
    return any(each.fullmatch(path) for each in patterns) and not _NOT_SERVED.search(path)


def telemetry_of(texts: Mapping[str, str], paths: list[str], service: str) -> Telemetry:
    """`texts` holds the files that `is_relevant` accepts, and `paths` names all that there are."""
    source = _Source(texts)
    sentry = source.holding(_SENTRY) or source.declaring(_SENTRY_PACKAGE)
    set_up = source.holding(_OPENTELEMETRY)
    opentelemetry = (
        set_up or source.launching(_STARTS_OPENTELEMETRY) or source.declaring(_ZERO_CODE_PACKAGE)
    )

    if opentelemetry and (names := _second_exporter(source, set_up)):
        names = ["token", *names, "otlp-variables"]
    elif opentelemetry and not sentry:
        names = ["token", "otlp-collector", *_sentry_sdk(source), "sentry-variables"]
    elif sentry:
        names = ["sentry-webhook", "sentry-secret", "sentry-unused"]
    else:
        names = ["token", *_sentry_sdk(source), "sentry-variables"]
    if source.language == "node" and source.launching(_HAS_MIDDLEWARE):  # also in a workspace
        names += ["node-middleware", "node-observe", "middleware-variables"]

    blanks = {
        "service": service,
        "file": set_up or source.holding(_ENTRY) or "the file that starts the service",
        "manager": next((tool for lock, tool in _LOCKS.items() if lock in paths), "npm"),
    }
    found = {"Sentry": sentry, "OpenTelemetry": opentelemetry}
    return Telemetry(
        language=source.language,
        found={name: path for name, path in found.items() if path},
        steps=_steps(names, blanks),
    )


class _Source:
    def __init__(self, texts: Mapping[str, str]) -> None:
        nearest_first = sorted(texts, key=lambda path: (path.count("/"), path))
        self.texts = {path: _COMMENT.sub("", texts[path]) for path in nearest_first}
        likeliest = max(_SOURCE, key=self._weight)
        self.language: Language = likeliest if any(self._weight(likeliest)) else "other"

    def _weight(self, language: Language) -> tuple[bool, bool, int]:
        """A Python service may well have a package.json, for its pages."""
        manifests = [*filter(_MANIFEST[language].fullmatch, self.texts)]
        serves = any(_SERVER[language].search(self.texts[path]) for path in manifests)
        sources = [*filter(_SOURCE[language].fullmatch, self.texts)]
        return serves, bool(manifests and sources), len(sources)

    def holding(self, calls: Mapping[str, re.Pattern[str]]) -> str | None:
        return self._first(_SOURCE.get(self.language), calls.get(self.language))

    def declaring(self, package: re.Pattern[str]) -> str | None:
        return self._first(_MANIFEST.get(self.language), package)

    def launching(self, command: re.Pattern[str]) -> str | None:
        return self._first(_LAUNCHER, command)

    def _first(self, name: re.Pattern[str] | None, text: re.Pattern[str] | None) -> str | None:
        paths = filter(name.fullmatch, self.texts) if name else ()
        return next((path for path in paths if text and text.search(self.texts[path])), None)


def _second_exporter(source: _Source, set_up: str | None) -> list[str]:
    """Nothing where Node's exporter comes from the environment: one in code would replace it."""
    if source.language == "python":
        return ["python-otlp"]
    if set_up is None:
        return []
    if source.language == "go":
        return ["go-otlp", "go-stack"]

    text = source.texts[set_up]
    loading = "import" if re.search(r"(?m)^import\b", text) else "require"
    options = {
        "spanProcessors": "processors",
        "spanProcessor": "processor",
        "traceExporter": "exporter",
    }
    for option, step in options.items():
        if re.search(rf"\b{option}\b", text):
            return [f"node-otlp-{loading}", "node-otlp", f"node-otlp-{step}"]
    return []


def _sentry_sdk(source: _Source) -> list[str]:
    if source.language == "node":
        is_seen = source.declaring(re.compile(r'"(express|fastify|koa)"'))
        is_nest = source.declaring(re.compile("@nestjs/core"))  # whose own filter catches all
        return ["node-sentry", "node-start", *([] if is_seen and not is_nest else ["node-capture"])]
    if source.language == "go":
        is_gin = source.declaring(re.compile("gin-gonic/gin"))
        return ["go-sentry", "go-gin" if is_gin else "go-http"]
    return [f"{source.language}-sentry"]


def _steps(names: list[str], blanks: dict[str, str]) -> list[Step]:
    def filled(text: str) -> str:
        return re.sub(rf"\{{({'|'.join(blanks)})\}}", lambda blank: blanks[blank[1]], text)

    known = tomllib.loads(files(__package__).joinpath("steps.toml").read_text())
    return [
        Step(name=name, do=filled(known[name]["do"]), lines=filled(known[name]["lines"]))
        for name in names
    ]
