"""A run's results as text."""

from collections.abc import Iterator, Sequence

from benchmarks.repair.results import Result, Totals
from fixwright.cli.terminal import columns
from fixwright.domain.text import one_line

_HEADINGS = "CASE", "OUTCOME", "CALLS", "IN", "OUT", "COST", "SECONDS", "HIDDEN TESTS", "CAUTIONS"
_HIDDEN_TESTS = {"repaired": "pass", "not_repaired": "fail", "no_patch": "-"}


def table(results: Sequence[Result]) -> Iterator[str]:
    yield from columns([_HEADINGS, *map(_row, results)])
    if notes := [f"{each.id}: {one_line(note, 300)}" for each in results if (note := _note(each))]:
        yield from ["", *notes]
    yield from ["", *columns(_totals(Totals.of(results)))]


def _row(result: Result) -> list[str]:
    spend = ["-"] * 4
    if usage := result.usage:
        counts = usage.model_calls, usage.input_tokens, usage.output_tokens
        spend = [*(f"{count:,}" for count in counts), _dollars(usage.usd)]
    return [
        result.id,
        result.outcome or "-",
        *spend,
        "-" if result.seconds is None else f"{result.seconds:.0f}",
        _HIDDEN_TESTS.get(result.verdict, result.verdict),
        ", ".join(dict.fromkeys(caution["code"] for caution in result.cautions)),
    ]


def _note(result: Result) -> str | None:
    if result.error or not result.judgement:
        return result.error
    if result.judgement.left_out:
        return result.judgement.reason
    notes = {"repaired": None, "no_patch": result.reason}
    return notes.get(result.verdict, result.judgement.reason)


def _totals(totals: Totals) -> list[tuple[str, str]]:
    return [
        ("repaired", f"{totals.repaired} of {totals.cases}"),
        ("unjudgeable", str(totals.unjudgeable)),
        ("errors", str(totals.errors)),
        ("median input tokens", _tokens(totals.median_input_tokens)),
        ("the repairer's alone", _tokens(totals.median_repair_input_tokens)),
        ("cost", _dollars(totals.usd)),
        (
            "verified, but fail the hidden tests",
            f"{totals.verified_but_wrong} of {totals.verified}",
        ),
        ("of those, had a caution", str(totals.wrong_with_caution)),
    ]


def _tokens(count: float | None) -> str:
    return "-" if count is None else f"{count:,.0f}"


def _dollars(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:.4f}"
