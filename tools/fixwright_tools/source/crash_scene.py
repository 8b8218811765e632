"""What a repair of a crash starts from: its frames at the base, their source and their history."""

from difflib import SequenceMatcher

from fixwright.capabilities.evidence import ShownObservation
from fixwright.domain.crash import Crash, CrashSite, Excerpt, LocatedFrame
from fixwright.domain.stack import Frame
from fixwright.domain.text import one_line
from fixwright.domain.tree import lines_of
from fixwright_tools.source.checkout import Checkout
from fixwright_tools.source.functions import Function, function_at
from fixwright_tools.source.stacks import Mapped, Release

EXCERPTS = 4
EXCERPT_LINES = 60
LINE_CHARACTERS = 240
WITH_HISTORY = 2
COMMITS = 3


def crash_of(checkout: Checkout, seen: ShownObservation) -> Crash | None:
    if seen.exception is None:
        return None
    release = Release(checkout, seen.revision)
    raised = release.culprit(seen.exception)
    located = [_at_the_base(checkout, release, each) for each in raised.frames]
    ours = [(frame, function) for frame, function in reversed(located) if frame.in_repository]

    # A recursion shows its function once.
    distinct = {(frame.path, function or frame.line): frame for frame, function in reversed(ours)}
    excerpts = [
        _excerpt(checkout, frame, key[1], with_history=rank < WITH_HISTORY)
        for rank, (key, frame) in enumerate(reversed(distinct.items()))
        if rank < EXCERPTS and key[1]
    ]
    others = [each for each in seen.exception.chain if each is not raised]
    return Crash(
        observation=seen.id,
        type=raised.type,
        message=raised.message,
        frames=[frame for frame, _ in located],
        related=[f"{each.type}: {one_line(each.message, 300)}" for each in others],
        site=_site(raised.type, *ours[0]) if ours else None,
        excerpts=excerpts,
    )


def _at_the_base(
    checkout: Checkout, release: Release, frame: Frame
) -> tuple[LocatedFrame, Function | None]:
    mapped = release.mapped(frame)
    if mapped is None or mapped.path not in checkout.tree:
        located = LocatedFrame(
            path=frame.import_path or frame.path,
            function=frame.function,
            line=frame.line,
            is_dependency=frame.is_installed,
        )
        return located, None

    source = checkout.tree[mapped.path].data
    line = _moved(mapped, release.files.tree[mapped.path].data, source)
    function = function_at(mapped.path, source, frame.name, line or mapped.line)
    is_inside = line and (function is None or function.first <= line <= function.last)
    located = LocatedFrame(
        path=mapped.path,
        function=mapped.place.function,
        line=line if is_inside else None,
        in_repository=True,
        variables=frame.variables,
    )
    return located, function


def _moved(mapped: Mapped, then: bytes, now: bytes) -> int | None:
    """Where that line is at the base. None if it has been changed since."""
    if mapped.line is None or then == now:
        return mapped.line
    blocks = SequenceMatcher(None, then.splitlines(), now.splitlines()).get_matching_blocks()
    line = mapped.line
    return next((b + line - a for a, b, size in blocks if a < line <= a + size), None)


def _site(raised: str, frame: LocatedFrame, function: Function | None) -> CrashSite:
    return CrashSite(
        type=raised,
        path=frame.path,
        function=function.name if function else "",
        line=frame.line,
        lines=(function.first, function.last) if function else None,
    )


def _excerpt(
    checkout: Checkout, frame: LocatedFrame, where: Function | int, *, with_history: bool
) -> Excerpt:
    lines = lines_of(checkout.tree[frame.path].data.decode(errors="replace"))
    first, last = (where.first, where.last) if isinstance(where, Function) else (1, len(lines))
    first = max(first, min(frame.line or first, last) - EXCERPT_LINES * 2 // 3)
    last = min(last, first + EXCERPT_LINES - 1)
    text = "\n".join(each.rstrip("\r\n")[:LINE_CHARACTERS] for each in lines[first - 1 : last])
    commits = _commits(checkout, frame.path, first, last) if with_history and text else []
    return Excerpt(
        path=frame.path, first=first, last=last, line=frame.line, text=text, commits=commits
    )


def _commits(checkout: Checkout, path: str, first: int, last: int) -> list[str]:
    span = f"-L{first},{last}:{checkout.territory.from_top(path)}"
    options = f"-{COMMITS}", "--no-patch", "--format=%h %as %s"
    listed = checkout.mirror.run("log", *options, span, checkout.revisions.base, allow=(0, 128))
    return [one_line(each, 120) for each in listed.splitlines() if each]
