from benchmarks.repair.judge import Judgement
from benchmarks.repair.results import Result, Totals
from benchmarks.repair.table import table
from fixwright.domain.case import Usage

CAUTION = {"code": "unneeded_hunk", "message": "No test needs it."}


def result(verdict, tokens, *cautions, usd=0.25):
    return Result(
        id=f"case-{tokens}",
        usage=Usage(model_calls=3, input_tokens=tokens, usd=usd),
        input_tokens_by_role={} if verdict == "no_patch" else {"repair": tokens // 2},
        published=verdict != "no_patch",
        cautions=list(cautions),
        judgement=Judgement(verdict=verdict, reason="For a reason."),
    )


RESULTS = [
    result("repaired", 1000, CAUTION),
    result("not_repaired", 2000, CAUTION),
    result("not_repaired", 3000),
    result("unjudgeable", 4000, CAUTION),
    result("no_patch", 90_000),
    Result(id="broken", error="It crashed."),
]


def test_totals_count_every_case_and_blame_only_patches_that_were_judged_wrong():
    assert Totals.of(RESULTS) == Totals(
        cases=6,
        repaired=1,
        unjudgeable=1,
        errors=1,
        median_input_tokens=3000,
        median_repair_input_tokens=1250,
        usd=1.25,
        verified=4,
        verified_but_wrong=2,
        wrong_with_caution=1,
    )


def test_one_unknown_price_makes_the_total_unknown():
    assert Totals.of([*RESULTS, result("repaired", 1, usd=None)]).usd is None


def test_the_table_has_a_row_for_each_case_and_says_why_one_is_no_repair():
    lines = [" ".join(line.split()) for line in table(RESULTS)]

    assert "case-2000 - 3 2,000 0 $0.2500 - fail unneeded_hunk" in lines
    assert {"case-2000: For a reason.", "broken: It crashed.", "repaired 1 of 6"} <= set(lines)
