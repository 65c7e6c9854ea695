"""A floor under recall, on a small set that needs no download. `make eval` is the real measure."""

import sys
from statistics import fmean

import pytest

import sheaf_app
from benchmarks.fit.weights_file import with_fitted
from sheaf.ranking.model import MODEL, WEIGHTS_FILE
from tests.quality.questions import DATA, QUESTIONS
from tests.support.processes import ROOT, Command

# Three sentences, or a few turns. With every fitted weight at zero, recall is under 0.2.
DOCUMENT_TOKENS, CONVERSATION_TOKENS = 50, 100


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with sheaf_app.open(DATA / "documents", data_dir=tmp_path_factory.mktemp("data")) as opened:
        yield opened


def recall(questions, context_for):
    return fmean(answer in " ".join(context_for(question).split()) for question, answer in questions.items())


def test_recall_of_documents(client):
    def context_for(question):
        return next(client.collect(question, format="prompt", max_tokens=DOCUMENT_TOKENS)).prompt

    assert recall(QUESTIONS["documents"], context_for) >= 0.93


def test_recall_of_a_conversation(client):
    chat, lines = client.session("fair"), (DATA / "conversation.txt").read_text("utf-8").splitlines()
    chat.append(*({"role": ("user", "assistant")[n % 2], "content": line} for n, line in enumerate(lines)))

    def context_for(question):
        return chat.prompt(query=question, max_tokens=CONVERSATION_TOKENS).prompt

    assert recall(QUESTIONS["conversation"], context_for) >= 0.9


def test_the_fit_can_run_sheaf_with_other_weights_and_they_decide_what_is_found(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    question = "how much should a litre of glaze weigh?"

    def finds_it(sign):
        file = tmp_path / "weights.toml"
        weights = {name: sign * weight for name, weight in MODEL.fitted["sentence"].items()}
        file.write_text(with_fitted(WEIGHTS_FILE.read_text("utf-8"), {"sentence": weights}), "utf-8")
        command = Command(tmp_path / "data", (sys.executable, "-m", "benchmarks.recall.program", file))
        options = ("--from", DATA / "documents", "--format", "prompt", "--max-tokens", DOCUMENT_TOKENS)
        return QUESTIONS["documents"][question] in command.run("collect", question, *options).stdout

    assert (finds_it(1), finds_it(-1)) == (True, False)
