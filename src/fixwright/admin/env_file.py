"""Settings from a `.env` file, beneath those of the environment.

A file that the user chose is read whole. One that merely lies in the working directory may have
come with a stranger's archive, so only what is listed here is taken from it.
"""

import io
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dotenv.parser import Binding, parse_stream
from pydantic import TypeAdapter

from fixwright import forges
from fixwright.disk.files import read_text
from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.progress import Progress
from fixwright.domain.text import INVISIBLE
from fixwright.git import git
from fixwright.settings import Settings
from fixwright.settings.environment import (
    MODEL_ADDRESS,
    how_to_choose,
    inherited,
    note_passed_over,
    variable,
)

ENV_FILE = Path(".env")
SOURCES = Path(__file__).resolve().parents[2]
_MODEL_KEYS = {"OPENROUTER_API_KEY", "FIXWRIGHT_MODEL_API_KEY"}
_MODELS = {f"FIXWRIGHT_{use}_MODEL" for use in ("PLAN", "AUXILIARY", "SYNTHESIS")}
_FORGES = "|".join(each.prefix for each in forges.variables())
_TUNING = {
    *("FIXWRIGHT_PLANNER", "FIXWRIGHT_WORKERS", "FIXWRIGHT_LEASE_S", "FIXWRIGHT_RETRY_S"),
    *("FIXWRIGHT_PARK_S", "FIXWRIGHT_MODEL_TIMEOUT_S", "FIXWRIGHT_MODEL_MAX_TOKENS"),
    "FIXWRIGHT_MODEL_EFFORT",
}
_RETENTION = {f"FIXWRIGHT_KEEP_{what}" for what in ("OBSERVATIONS", "VIOLATIONS", "DETAIL_DAYS")}
"""Whole cases are kept for ever by default, so no value keeps more of them."""
_RESERVED = "|".join(
    f"{each.prefix}_" if each.is_reserved else f"({'|'.join(each.tokens)})$"
    for each in forges.variables()
)
_SECRET = re.compile(
    rf"(?!(FIXWRIGHT|OPENROUTER|GIT|OTEL)_|{_RESERVED})[A-Z\d_]+_(TOKEN|KEY|PASSWORD)"
)
"""For a profile to name."""
_WORTH_A_WARNING = re.compile(
    rf"(?i)(FIXWRIGHT(?!_OBSERVATIONS_|_REVISION)|OPENROUTER|{_FORGES}|OTEL|UV|PIP|SSL)_.*"
    r"|.*(_TOKEN|_KEY|_PASSWORD|_WEBHOOK_SECRET|PROXY)|KUBECONFIG|NPM_CONFIG_REGISTRY"
)
_OURS = re.compile(rf"(?i)(FIXWRIGHT|OPEN_?ROUTER|{_FORGES}|OTEL)_.*|.*_(TOKEN|KEY|PASSWORD)")
"""The file may serve another program too, whose variables are no business of ours."""
_TYPOGRAPHIC = re.compile("[\u2018\u201c\u201e](.*)[\u2019\u201c\u201d]")
_OPENING_QUOTE = re.compile(r"""[^=]*=\s*(['"]?)""")
_SHELL = re.compile(r"\$[{(]|^\$[A-Z_]+(/|$)|^`.*`$| [A-Z_]+=|;$")


class _Account(NamedTuple):
    """A provider's settings, which the file may give if the environment has no key for it."""

    settings: set[str]
    keys: set[str]
    address: str


_ACCOUNTS = (
    _Account(_MODEL_KEYS | _MODELS, _MODEL_KEYS, MODEL_ADDRESS),
    *(_Account({*v.tokens}, {*v.tokens, *v.other_logins}, v.api_url) for v in forges.variables()),
)


def load_env_file(progress: Progress, chosen: Path | None = None) -> None:
    note_passed_over(ENV_FILE, ())
    if chosen := chosen or _chosen_file():
        values = _read(chosen, progress.warn)
    else:
        values = _from_found_file(progress) if ENV_FILE.is_file() else {}
    for name, value in values.items():
        # As UTF-8, whatever the locale.
        os.environb.setdefault(name.encode(), value.encode())  # noqa: TID251
    forges.conceal_secrets()


def _chosen_file() -> Path | None:
    """Whoever can write in fixwright's own checkout can change its code too."""
    if named := variable("FIXWRIGHT_ENV_FILE"):
        if not (path := Path(named).expanduser()).is_absolute():
            raise BadInput("FIXWRIGHT_ENV_FILE must be an absolute path, so as to name one file.")
        return path
    is_own = ENV_FILE.is_file() and Path.cwd() / "src" == SOURCES
    return ENV_FILE if is_own else None


def _from_found_file(progress: Progress) -> dict[str, str]:
    advice, values = how_to_choose(ENV_FILE), {}
    if why := _why_untrusted():
        progress.warn(f"{ENV_FILE} {why}, so it gives no key and no tuning. {advice}")
        with suppress(BadInput):  # it need not be readable
            values = _not_already_set(_read(ENV_FILE, lambda _: None))
    else:
        values = _not_already_set(_read(ENV_FILE, progress.warn))

    taken = {name: value for name, value in values.items() if _is_cautious(name.upper(), value)}
    if not why:
        taken |= _harmless(values)
    left = [name for name, value in values.items() if value and name not in taken]
    note_passed_over(ENV_FILE, left)
    if not why and (missed := [name for name in left if _WORTH_A_WARNING.fullmatch(name)]):
        progress.warn(f"{ENV_FILE} may be anyone's, so it cannot set {', '.join(missed)}. {advice}")
    if any(value and name.upper() in _MODEL_KEYS for name, value in taken.items()):
        progress.say(f"The model's key comes from {ENV_FILE.absolute()}.")
    return taken


def _not_already_set(values: dict[str, str]) -> dict[str, str]:
    """Without what the environment overrides, and the model's address if it is the usual one."""
    known = set(map(str.upper, inherited()))
    usual = MODEL_ADDRESS, Settings.model_fields["model_base_url"].default
    return {
        name: value
        for name, value in values.items()
        if name.upper() not in known and (name.upper(), value.rstrip("/")) != usual
    }


def _is_cautious(name: str, value: str) -> bool:
    """Whether it keeps more than the default does, or spends less."""
    try:
        if name in _RETENTION:
            default: float = Settings.model_fields[name.removeprefix("FIXWRIGHT_").lower()].default
            return float(value) >= default
        if name == "FIXWRIGHT_COLLECT":
            return not TypeAdapter(bool).validate_python(value)
    except ValueError:
        return bool(value)  # so that the settings refuse it
    return (name, value.lower()) == ("FIXWRIGHT_PLANNER", "offline")


def _why_untrusted() -> str | None:
    if ENV_FILE.stat().st_uid != os.geteuid():
        return "belongs to another user"
    offline = {"GIT_ALLOW_PROTOCOL": "none"}  # a partial clone may name a program to fetch with
    is_tracked = git(Path(), "ls-files", "--", ENV_FILE.name, env=offline, allow=(0, 128))
    return "is tracked by git" if is_tracked else None


def _harmless(values: dict[str, str]) -> dict[str, str]:
    """What can send nothing anywhere, run nothing, and let nobody in."""
    allowed = set(_TUNING)
    in_environment = {name.upper() for name, value in inherited().items() if value.strip()}
    in_file = {name.upper() for name, value in values.items() if value}
    for account in _ACCOUNTS:
        # A key that was meant for the file's own address must not go to the usual one.
        if account.address not in in_file and not account.keys & in_environment:
            allowed |= account.settings
    return {
        name: value
        for name, value in values.items()
        if (name.upper() in allowed or _SECRET.fullmatch(name)) and "://" not in value
    }


def _read(path: Path, warn: Callable[[str], None]) -> dict[str, str]:
    values: dict[str, str] = {}
    for line, entry in _entries(read_text(path)):
        name = (entry.key or "").strip(INVISIBLE)
        if entry.value is None or not re.fullmatch(r"[\w.-]+", name):
            warn(f"{path}:{line}: this is not NAME=value, so it is passed over.")
            continue

        value, quote = entry.value, _OPENING_QUOTE.findall(entry.original.string)[0]
        if not quote:
            value = value.strip(INVISIBLE)
            value = quoted[1] if (quoted := _TYPOGRAPHIC.fullmatch(value)) else value
        if _OURS.fullmatch(name) and (
            warning := _warning_about(name, value, quote, values.get(name))
        ):
            warn(f"{path}:{line}: {name} {warning}")
        values[name] = value
    return values


def _entries(text: str) -> Iterator[tuple[int, Binding]]:
    """All but comments, by line. A quote that is left open spoils only its own line."""
    lines, start = text.split("\n"), 0
    while start < len(lines):
        skipped, start = start, len(lines)
        for entry in parse_stream(io.StringIO("\n".join(lines[skipped:]))):
            blank = entry.original.string.removesuffix(entry.original.string.lstrip())
            line = skipped + entry.original.line + blank.count("\n")
            if entry.error or entry.key:
                yield line, entry
            if entry.error and "\n" in entry.original.string.strip():
                start = line
                break


def _warning_about(name: str, value: str, quote: str, earlier: str | None) -> str | None:
    """It never shows the value, which may be a secret."""
    if earlier and earlier != value:
        return "is set again, and this later value counts."
    if quote != "'" and _SHELL.search(value):
        return "is taken as it is written, since no shell reads it. If that is meant, use 'quotes'."

    part = name.upper().removeprefix("FIXWRIGHT_")
    prefix = name.upper().removesuffix(part)
    if prefix and re.fullmatch(r"[1-9]\d{0,2}\.000", value):
        return "has a decimal point. Write a thousand as 1000."
    known = [*map(str.upper, Settings.model_fields), "ENV_FILE", "OPENROUTER_API_KEY"]
    if any(f"{part}_".startswith(f"{each}_") for each in known):
        return None
    hint = did_you_mean(part, known[:-1] if prefix else known[-1:], cutoff=0.88)
    return f"is not a setting.{hint.replace('mean ', f'mean {prefix}')}" if hint else None
