"""`history`: the messages before a question."""

import pytest

from sheaf import v1
from tests.support.harness import reason_of
from tests.support.measures import paths_of
from tests.support.texts import notes

PAGES = {
    f"{subject}/{system}.md": f"On {system}, {text}"
    for subject, text in {
        "1": "install the app from the store.",
        "2": "export your notebooks from the share menu.",
        "3": "change the theme under appearance.",
    }.items()
    for system in ("Windows", "Android")
} | {
    "4/ko.md": "안드로이드에서는 설정에서 알림을 끕니다.",
    "5/ko.md": "안드로이드에서는 메뉴에서 백업을 만듭니다.",
}
EXPORTING = ["How do I export my notebooks on Windows?", "Use the share menu."]


@pytest.fixture(scope="module")
def site(fresh):
    sheaf = fresh()
    sheaf.write(PAGES | notes(10))
    return sheaf


@pytest.mark.parametrize(
    ("history", "question", "path"),
    [
        (EXPORTING, "and on Android?", "2/Android.md"),
        (
            [*EXPORTING, "Can I change the theme?", "Yes, under appearance."],
            "and on Android?",
            "3/Android.md",
        ),
        (["백업은 어떻게 만들어요?"], "안드로이드에서는요?", "5/ko.md"),
        (["알림을 끄고 싶어요"], "안드로이드에서는요?", "4/ko.md"),
    ],
)
def test_a_follow_up_finds_what_the_last_turns_were_about(site, history, question, path):
    assert site.batch(question, history=history).documents[0].path == path
    retrieved = site.call("Retrieve", query=question, history=history, sources=[v1.SOURCE_DOCUMENTS])
    assert retrieved.candidates[0].path == path


def test_history_never_outweighs_a_question_that_stands_alone(site):
    question = "How do I change the theme on Android?"
    steered = paths_of(site.walk(question, history=EXPORTING * 50))
    assert steered[0] == "3/Android.md"
    assert sorted(steered) == sorted(paths_of(site.walk(question)))


@pytest.mark.parametrize(
    ("question", "first"),
    [
        ("and on Android?", "android.md"),
        ("Is the office closed this Friday?", "office.md"),
        ("So, how much do parking permits cost?", "parking.md"),
        ("환불 정책은?", "refunds.md"),
    ],
)
def test_the_last_answer_does_not_come_first_again(sheaf, question, first):
    answer = "open Settings, tap Storage and switch on Keep files."
    sheaf.write(
        {
            "ios.md": f"To enable offline mode on iOS, {answer}",
            "android.md": "To enable offline mode on Android, open the drawer and tick Download all.",
            "office.md": "Our office is closed this Friday.",
            "parking.md": "Parking permits cost 30 euro.",
            "refunds.md": "환불 정책: 구매 후 14일 안에 환불됩니다.",
        }
    )
    history = ["How do I enable offline mode on iOS?", answer]
    assert sheaf.batch(question, history=history).documents[0].path == first


def test_a_prompt_uses_its_own_sessions_history(site):
    said = zip(("user", "assistant", "user"), [*EXPORTING, "and on Android?"], strict=True)
    site.call(
        "AppendEvents", session_id="a", events=[v1.Event(role=role, content=text) for role, text in said]
    )
    prompt = site.call("BuildPrompt", session_id="a", sources=[v1.SOURCE_DOCUMENTS], max_tokens=2000).prompt
    assert prompt.index("2/Android.md") < f"{prompt}1/Android.md".index("1/Android.md")


def test_only_the_newest_16000_characters_count(site):
    batch = site.batch("and on Android?", history=[*EXPORTING, "." * 16_000])
    assert paths_of([batch]) == paths_of([site.batch("and on Android?")])


def test_a_walk_keeps_its_history(site):
    history = ["We talked for a while. " * 600, *EXPORTING]
    whole = site.walk("and on Android?", history=history, max_docs=1)
    assert paths_of([site.after(whole[0])]) == paths_of(whole[1:2])
    assert len(set(paths_of(whole))) == len(whole) == whole[0].batch.matched_total
    assert reason_of(site.after, whole[0], history=["another"]) == "TOKEN_INVALID"
