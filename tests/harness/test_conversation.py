from hypothesis import given
from hypothesis import strategies as st

from fixwright.harness.conversation import FOLD_AT, Conversation


def after(*sizes):
    conversation = Conversation("The brief.")
    for number, size in enumerate(sizes):
        results = {"long (read_file)": "x" * size, "short (stage_candidate)": "c1"}
        conversation.add("{}", f"plan {number}", results)
    return conversation


def test_old_results_are_folded_and_their_plan_may_be_made_again():
    conversation = after(15_000, 15_000, 15_000)

    first, *_, last = [each.content for each in conversation.messages()[2::2]]
    assert first == (
        "## long (read_file)\n[Folded. read_result has it as step 1.long.]\n\n"
        "## short (stage_candidate)\nc1"
    )
    assert "x" * 15_000 in last
    assert (conversation.shows("plan 0"), conversation.shows("plan 2")) == (False, True)


def test_until_then_earlier_messages_stay_as_they_were_for_a_providers_cache():
    assert after(9_000, 9_000, 9_000).messages()[:5] == after(9_000, 9_000).messages()


@given(st.lists(st.integers(501, 24_000), min_size=1, max_size=40))
def test_however_long_it_goes_on_the_results_stay_bounded_and_the_last_is_whole(sizes):
    results = [each.content for each in after(*sizes).messages()[2::2]]

    assert sum(map(len, results)) < FOLD_AT + 150 * len(sizes)
    assert "x" * sizes[-1] in results[-1]
