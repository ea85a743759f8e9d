"""The message limit and the watchdog's count, on a fake clock."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shearpin.guard.chat import About, ChatLimits, ChatPolicy
from shearpin.guard.detect.reply_matcher import ReplyMatcher
from shearpin.guard.events import GuardEvent
from shearpin.guard.flood_watch import FloodWatch


def attempt_burst(policy, count, now=0, channel="a", **more):
    return [policy.attempt(channel, f"Message {now} {n}", now, About(**more)) for n in range(count)]


def count_allowed(rulings):
    return sum(ruling.allowed for ruling in rulings)


def test_the_sixth_opens_the_breaker_with_one_notice_in_that_channel_only():
    rulings = attempt_burst(policy := ChatPolicy(), 20)
    assert [ruling.allowed for ruling in rulings] == [True] * 5 + [False] * 15
    assert [number for number, ruling in enumerate(rulings) if ruling.notice] == [5]
    assert count_allowed(attempt_burst(policy, 5, channel="b")) == 5


def test_the_breaker_closes_only_after_a_quiet_minute():
    attempt_burst(policy := ChatPolicy(), 6)
    assert [count_allowed(attempt_burst(policy, 1, now)) for now in (59, 118, 177, 237)] == [0, 0, 0, 1]


def test_five_a_minute_go_on_for_ever():
    policy = ChatPolicy()
    assert all(count_allowed(attempt_burst(policy, 1, now)) for now in range(0, 3600, 12))


def test_a_person_starts_the_count_afresh_until_the_breaker_opens():
    attempt_burst(policy := ChatPolicy(), 5)
    assert policy.heard("a", 1)
    assert count_allowed(attempt_burst(policy, 9, 2)) == 5
    assert not policy.heard("a", 3)
    assert count_allowed(attempt_burst(policy, 1, 4)) == 0


def test_twenty_people_who_ask_at_once_all_get_an_answer_of_several_parts():
    policy = ChatPolicy()
    for _ in range(20):
        policy.heard("a", 0)
    assert [count_allowed(attempt_burst(policy, 3, 1 + reply, reply=reply)) for reply in range(1, 22)] == [
        3
    ] * 20 + [0]


def make_policy_with_askers(people, each=1):
    policy = ChatPolicy()
    for number in range(people * each):
        policy.heard("a", 0, f"person {number % people}", f"message {number}")
    return policy


def test_chatter_owes_each_person_one_answer_and_a_cut_reply_answers_nobody():
    assert count_allowed(attempt_burst(make_policy_with_askers(2, each=40), 80, 1)) == 5
    policy = make_policy_with_askers(2, each=20)
    assert sum(count_allowed(attempt_burst(policy, 5, reply, reply=reply)) for reply in range(1, 40)) == 10
    assert count_allowed(attempt_burst(make_policy_with_askers(20), 80, 1, reply=1, ran_away=True)) == 5
    attempt_burst(policy := make_policy_with_askers(1), 5, 1, reply=1, ran_away=True)
    assert count_allowed(attempt_burst(policy, 1, 2)) == 0
    assert count_allowed(attempt_burst(make_policy_with_askers(20), 80, 180)) == 5


def test_a_word_that_the_answer_is_coming_does_not_use_it_up():
    policy = make_policy_with_askers(20)
    assert all(policy.attempt("a", "On it", 1).allowed for _ in range(20))
    assert all(policy.attempt("a", "We open at nine", 2, About(reply=n)).allowed for n in range(1, 21))
    assert count_allowed(attempt_burst(policy, 5, 3, reply=21)) == 0
    attempt_burst(policy := make_policy_with_askers(1), 5, 1)
    assert count_allowed(attempt_burst(policy, 5, 2, reply=1)) == 0


def test_replies_to_a_persons_message_belong_together():
    policy = make_policy_with_askers(2, each=10)
    assert [count_allowed(attempt_burst(policy, 2, 1 + n, answers=f"message {n}")) for n in range(20)] == [
        2
    ] * 20
    assert count_allowed(attempt_burst(policy, 9, 30, answers="message 0")) == 3


def test_a_person_who_is_heard_late_buys_no_second_five():
    attempt_burst(policy := ChatPolicy(), 5, now=10)
    policy.heard("a", 9)
    assert count_allowed(attempt_burst(policy, 5, 11)) == 0


def test_answers_to_people_do_not_keep_the_breaker_open_or_count_as_a_flood():
    attempt_burst(policy := ChatPolicy(), 6)
    for now in range(1, 60, 3):
        policy.heard("a", now)
        assert attempt_burst(policy, 1, now + 1)[0].is_awaited
    assert count_allowed(attempt_burst(policy, 1, 61)) == 1


def test_duplicates_are_dropped_but_not_facts_or_answers_to_others():
    policy = ChatPolicy(ChatLimits(per_minute=50))
    texts = ["Build 1041 passed", "build 1041 passed!", "Build 1041 failed", "Build 1042 passed"]
    assert [policy.attempt("a", text, 0).allowed for text in texts] == [True, False, True, True]
    assert policy.attempt("a", texts[0], 1, About(to="someone else")).allowed
    policy.heard("a", 2)
    assert [policy.attempt("a", texts[0], now).allowed for now in (3, 4, 64)] == [True, False, True]


def test_a_message_that_the_service_did_not_take_may_be_sent_again():
    policy = ChatPolicy()
    for now in range(20):
        ruling = policy.attempt("a", "The same", now)
        assert ruling.allowed
        assert policy.failed("a", now, ruling)


def test_failures_have_a_limit_and_one_that_may_have_arrived_still_counts():
    for is_surely_lost, tries in ((True, 35), (False, 5)):
        policy, rulings = ChatPolicy(), []
        while (ruling := policy.attempt("a", "The same", now := len(rulings) / 10)).allowed:
            rulings.append(policy.failed("a", now, ruling, is_surely_lost=is_surely_lost))
        assert len(rulings) == tries and ruling.notice


def test_edits_have_their_own_limit():
    policy = ChatPolicy(ChatLimits(edits_per_minute=8))
    assert count_allowed(policy.edit("a", 0) for _ in range(20)) == 8
    assert count_allowed(policy.edit("a", 0, str(number)) for number in range(40)) == 16
    assert count_allowed(attempt_burst(policy, 5)) == 5 and policy.edit("a", 60).allowed


@settings(max_examples=40)
@given(st.lists(st.floats(0, 70), max_size=80))
def test_with_nobody_asking_no_minute_ever_holds_more_than_five(gaps):
    policy, now, sent = ChatPolicy(), 0, []
    for number, gap in enumerate(gaps):
        sent += [now := now + gap] * policy.attempt("a", f"Message {number}", now).allowed
    assert all(later - earlier >= 59.999 for earlier, later in zip(sent, sent[5:], strict=False))


def report_attempts(watch, count, clock=1, **more):
    return [watch.observe(GuardEvent("withheld", channel="a", clock=clock, **more)) for _ in range(count)]


def test_the_watchdog_trips_on_the_eleventh_attempt_in_a_minute():
    assert report_attempts(watch := FloodWatch(10), 10) + report_attempts(watch, 11, 61) == [None] * 20 + [
        "a"
    ]


def test_the_parts_of_a_reply_that_is_still_streaming_count_only_if_it_is_cut():
    for ending, tripped in ((GuardEvent("replied"), None), (GuardEvent("cut", cause="cap"), "a")):
        assert not any(report_attempts(watch := FloodWatch(10), 30, reply=4))
        assert watch.observe(ending._replace(reply=4, clock=2)) == tripped


def test_a_reply_covers_its_parts_in_any_markup_but_only_once():
    lines = [f"**Step {n}:** install <package> number {n * 37} & check it" for n in range(12)]
    matcher = ReplyMatcher()
    matcher.begin(1, bytearray("\n".join(lines).encode()))
    matcher.end(1, 0, ran_away=False)
    html = [f"({n}/12) <b>Step {n}:</b> install number {n * 37} &amp; check it" for n in range(12)]
    assert [matcher.match("a", text, 1).is_later_part for text in html] == [False] + [True] * 11
    assert (
        matcher.match("b", "Something that the model never said", 1).reply
        == matcher.match("b", "Check", 1).reply
        == 0
    )
    assert not all(matcher.match("a", text, 1).reply for text in html)
    assert matcher.match("b", html[0], 1).reply and not matcher.match("b", html[1], 400).reply


def add_chatter(people, policy=None, at=0):
    """Return a policy that has heard people write in the channel, but not to the bot."""
    policy = policy or ChatPolicy()
    for number in range(people):
        name = f"{at} {number}"
        policy.heard("a", at, name, f"message {name}", text=f"Question {number} of mine", addressed=False)
    return policy


@pytest.mark.parametrize(
    ("about", "expected"),
    [({}, 25), ({"answers": "message 0 7"}, 26), ({"reply": 1}, 5), ({"reply": 1, "ran_away": True}, 5)],
)
def test_a_flood_is_held_however_many_people_have_chatted(about, expected):
    rulings = attempt_burst(add_chatter(60), 200, 1, **about)
    assert (count_allowed(rulings), sum(bool(ruling.notice) for ruling in rulings)) == (expected, 1)
    assert not rulings[-1].is_awaited


@pytest.mark.parametrize("each", [2, 3, 5])
def test_a_flood_is_held_while_people_go_on_chatting(each):
    policy = ChatPolicy()
    sent = sum(count_allowed(attempt_burst(add_chatter(1, policy, at), each, at + 0.1)) for at in range(300))
    assert 20 <= sent <= 25


def test_a_bot_that_answers_all_chatter_in_turn_is_never_held():
    policy = ChatPolicy()
    assert all(
        count_allowed(attempt_burst(add_chatter(10, policy, at), 10, at + 1)) == 10
        for at in range(0, 240, 15)
    )


def test_answers_that_are_tied_to_their_questions_need_no_guess():
    policy = add_chatter(150)
    assert all(
        count_allowed(attempt_burst(policy, 1, 1 + n / 10, answers=f"message 0 {n}")) for n in range(150)
    )
    policy = add_chatter(60)
    asked = [{"reply": n + 1, "question": f"annsaysquestion{n}ofmine"} for n in range(60)]
    assert all(
        count_allowed(attempt_burst(policy, 2, 1 + n / 10, **about)) == 2 for n, about in enumerate(asked)
    )
    policy = add_chatter(60)
    assert (
        sum(
            count_allowed(attempt_burst(policy, 1, 1 + n / 10, reply=n + 1, question="tick"))
            for n in range(60)
        )
        == 25
    )


def test_answers_that_cannot_be_told_from_a_flood_are_withheld_but_kill_nobody():
    assert all(ruling.is_awaited for ruling in attempt_burst(add_chatter(60), 60, 1)[5:])


def post_to_each_channel(policy, count, now, **about):
    return [policy.attempt(f"{now} {number}", "Hello", now, About(**about)) for number in range(count)]


def test_one_message_to_every_contact_is_held_until_a_quiet_minute():
    rulings = post_to_each_channel(policy := ChatPolicy(), 200, 0)
    assert (count_allowed(rulings), any(ruling.notice for ruling in rulings)) == (50, False)
    assert [count_allowed(post_to_each_channel(policy, 1, now)) for now in (59, 118, 178)] == [0, 0, 1]
    assert count_allowed(post_to_each_channel(ChatPolicy(ChatLimits(total_per_minute=70)), 200, 0)) == 70


def test_people_are_answered_in_any_number_of_channels_also_during_a_broadcast():
    post_to_each_channel(policy := ChatPolicy(), 200, 0)
    for person in map(str, range(200)):
        policy.heard(person, 1)
        assert count_allowed(attempt_burst(policy, 3, 2, person)) == 3
    assert count_allowed(post_to_each_channel(policy, 200, 3, solicited=True)) == 200


def test_a_crash_buys_no_second_broadcast():
    policy = ChatPolicy()
    for contact in range(50):
        policy.recall(str(contact), 0, sent=True)
    assert count_allowed(post_to_each_channel(policy, 5, 1)) == 0
