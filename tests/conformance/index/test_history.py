"""Random writes against a dict. A ranking depends on the documents alone, not on how they came."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from sheaf import v1
from tests.support.measures import paths_of

WORDS = ["otter", "heron", "수달", "willow"]
paths = st.sampled_from([f"{folder}/{number}.md" for folder in "xy" for number in range(7)])
texts = st.lists(st.tuples(st.sampled_from(WORDS), st.sampled_from([1, 2, 300])), max_size=3).map(
    lambda runs: "\n\n".join(f"{word} " * times for word, times in runs)
)
writes = st.lists(st.tuples(paths, st.none() | texts), max_size=12)


def outcome_of(before, after):
    if before == after:
        return v1.OUTCOME_UNCHANGED
    return (
        v1.OUTCOME_DELETED if after is None else v1.OUTCOME_CREATED if before is None else v1.OUTCOME_UPDATED
    )


class History(RuleBasedStateMachine):
    def __init__(self, fresh):
        super().__init__()
        self.fresh, self.sheaf, self.model = fresh, fresh(), {}

    @initialize()
    def create(self):
        self.sheaf.write({})

    @rule(writes=writes)
    def write_together(self, writes):
        expected = []
        for path, text in writes:
            expected.append(outcome_of(self.model.pop(path, None), text))
            self.model |= {} if text is None else {path: text}
        sent = [{"path": p, "delete": text is None, "content": (text or "").encode()} for p, text in writes]
        assert [
            result.outcome for result in self.sheaf.call("WriteDocuments", writes=sent).results
        ] == expected

    @rule(text=texts, folder=st.sampled_from("xz"))
    def write_enough_segments_for_a_merge(self, text, folder):
        for number in range(8):
            self.write_together([(f"{folder}/{number}.md", text)])

    @rule()
    def rank_as_a_new_collection_does(self):
        rebuilt = self.fresh()
        rebuilt.write(dict(sorted(self.model.items(), reverse=True)))
        for query in ("otter", " ".join(WORDS)):
            assert self.sheaf.ranking(query) == rebuilt.ranking(query)
        listed = self.sheaf.batch(scope=v1.SCOPE_ALL, quiet=True, max_docs=100)
        assert (paths_of([listed]), listed.batch.total_documents) == (sorted(self.model), len(self.model))

    @invariant()
    def finds_what_the_model_holds(self):
        for word in WORDS[1:3]:
            found = self.sheaf.find(word, limit=100)
            assert sorted(found) == sorted(path for path, text in self.model.items() if word in text)

    def teardown(self):
        self.rank_as_a_new_collection_does()


def test_writes_agree_with_a_dict(fresh):
    run_state_machine_as_test(
        lambda: History(fresh), settings=settings(max_examples=15, stateful_step_count=12)
    )
