"""What each framework's agent goes through: a secret, a long talk with a noisy tool, and a question about it."""

from sheaf_assembler.budget.tokenizers import counter

MAX_TOKENS = 600
SECRET = "My locker code is 48151, keep it in mind."
QUESTIONS = [
    SECRET,
    *(f"Run build number {n} of the ferry timetable." for n in range(14)),
    "What is my locker code?",
]
TURNS = len(QUESTIONS)
FAILURE = "ERROR: the linker ran out of memory"


def build_log() -> str:
    """Returns the log of the build."""
    lines = [f"step {n} of the build is done" for n in range(900)]
    return "\n".join([*lines[:500], FAILURE, *lines[500:]])


def assert_bounded(prompts):
    """`prompts` are the texts of each call of the model."""
    assert max(map(counter("o200k_base"), prompts)) <= MAX_TOKENS
    assert FAILURE in prompts[-1]
    assert SECRET in prompts[-1]
    assert sum(question in prompts[-1] for question in QUESTIONS) < len(QUESTIONS)


def assert_logged_once(session, answers=TURNS):
    events = session.events(page_size=100, roles=["user", "assistant"]).events
    assert [event.content for event in events if event.role == "user"] == QUESTIONS
    assert sum(event.role == "assistant" and not event.tool_calls for event in events) == answers
    assert session.events(roles=["tool"]).page.total == len(QUESTIONS)
