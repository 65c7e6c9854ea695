"""Vectors follow a write, and no text is embedded twice."""

import threading

import numpy as np

from sheaf import v1
from sheaf_indexer.embedding.worker import BATCH
from tests.support.conversations import Session, event
from tests.support.harness import Harness
from tests.support.meaning import CAR, NOTES, embedded, embedder
from tests.support.measures import paths_of
from tests.support.processes import eventually, write_folder

MANY = {f"{n:03}.md": f"# Note\n\nEntry {n} of the log." for n in range(4 * BATCH)}


def hold_passages(server, after=0):
    """Lets so many through, and the rest only when the event is set."""
    release = threading.Event()

    def before(inputs):
        if "\n" in inputs[0] and len(server.passages()) >= after:
            release.wait(60)

    server.before = before
    return release


def test_a_write_is_found_by_words_before_it_has_vectors(sheaf, server):
    release = hold_passages(server)
    sheaf.write(NOTES)
    assert sheaf.call("GetStatus").embedding == v1.Embedding(model="small", done=0, pending=len(NOTES))
    early = sheaf.batch(f"{CAR} yeast")
    assert (early.batch.retrieval, paths_of([early])) == (v1.RETRIEVAL_WORDS, ["home/bread.md"])
    release.set()
    embedded(sheaf)
    assert "home/car.md" in paths_of([sheaf.batch(f"{CAR} yeast")])


def test_the_newest_are_embedded_first(sheaf, server):
    times = dict(zip(MANY, np.random.default_rng(0).permutation(len(MANY)).tolist(), strict=True))
    writes = [
        v1.DocumentWrite(path=p, content=MANY[p].encode(), modify_time={"seconds": t})
        for p, t in times.items()
    ]
    sheaf.call("WriteDocuments", writes=writes)
    embedded(sheaf)
    assert [times[f"{int(text.split()[4]):03}.md"] for text in server.passages()] == sorted(times.values())[
        ::-1
    ]
    assert max(len(inputs) for _, inputs, _ in server.requests if "\n" in inputs[0]) == BATCH


def test_a_restart_a_move_and_an_edit_embed_only_what_changed(command, server, tmp_path):
    sections = [f"## Part {n}\n\n" + f"Sentence {n} of a long section. " * 20 for n in range(5)]
    folder = write_folder(
        tmp_path / "notes", {"long.md": "\n\n".join(sections), "plain.txt": "No heading here."}
    )
    first = command.json("index", folder, "--embedding-model", "small", "--embedding-url", server.url)
    assert first[0]["embedding"] == {"model": "small", "done": "6", "pending": "0"}
    server.answered.clear()
    assert "Vectors by small: 6 done." in command.run("index", folder).stdout
    (folder / "moved").mkdir()
    (folder / "plain.txt").rename(folder / "moved/renamed.txt")
    (folder / "long.md").unlink()
    write_folder(folder, {"moved/other.md": "\n\n".join(sections).replace("Sentence 3", "Line 3")})
    assert "6 done." in command.run("index", folder).stdout
    assert [text.split()[5] for text in server.passages()] == ["Line"]
    assert "No heading here." not in server.answered


def test_a_kill_loses_nothing_and_redoes_at_most_one_batch(command, server):
    release = hold_passages(server, after=2 * BATCH)
    with command.serving("--embedding-model", "small", "--embedding-url", server.url) as process:
        with Harness.start(command.data_dir.parent / "caller", indexer=process.addresses["indexer"]) as sheaf:
            sheaf.write(MANY)
            eventually(lambda: sum("\n" in inputs[0] for _, inputs, _ in server.requests) == 3)
        process.kill()
    release.set()
    with Harness.start(command.data_dir) as sheaf:
        assert embedded(sheaf).done == len(MANY) == len(sheaf.ranking("entry"))
    sent = [text for _, inputs, _ in server.requests for text in inputs if "\n" in text]
    assert (len(set(sent)), len(sent)) == (len(MANY), len(MANY) + BATCH)


def test_two_processes_on_a_data_directory_share_the_work(sheaf, start, server):
    with start(sheaf.services.settings.data_dir) as second:
        sheaf.write(MANY)
        assert embedded(second).done == len(MANY)
    assert len(server.passages()) == len(MANY)


def test_a_walk_keeps_its_order_while_vectors_arrive_and_the_model_goes(sheaf, server):
    sheaf.write(NOTES | {"a.md": "A vehicle.", "b.md": "Another vehicle."})
    embedded(sheaf)
    expected, batches = paths_of(sheaf.walk(CAR)), [sheaf.batch(CAR, max_docs=1)]
    assert "home/car.md" in expected[1:]
    sheaf.write({f"garage/{n}.md": f"Vehicle {n} will not start." for n in range(110)})
    embedded(sheaf)
    assert "home/car.md" not in sheaf.find(CAR, limit=200)
    while batches[-1].batch.has_more:
        batches.append(sheaf.after(batches[-1]))
        server.before = lambda _: (503, {})
        sheaf.services.models.embedding_calls._results.clear()
    assert paths_of(batches) == expected


def test_a_change_of_model_rebuilds_the_vectors_and_never_mixes_them(sheaf, start, server):
    data_dir = sheaf.services.settings.data_dir
    with start(data_dir, embedding_model="english") as local:
        local.write(NOTES)
        assert embedded(local).model == "english"
        ranking = local.ranking(CAR)
    release = hold_passages(server)
    # As good a model, whose vectors mean nothing beside the other's.
    server.vectors = lambda inputs: embedder().queries(inputs, 60)[:, ::-1]
    with start(data_dir, **server.settings):
        assert sheaf.call("GetStatus").embedding == v1.Embedding(model="small", done=0, pending=len(NOTES))
        assert (sheaf.find(CAR), sheaf.find("yeast")) == ([], ["home/bread.md"])
        release.set()
        embedded(sheaf)
    assert sheaf.find(CAR) == [path for path, _ in ranking]


def test_another_model_behind_the_same_name_is_noticed(start, server, tmp_path):
    with start(tmp_path, **server.settings) as sheaf:
        sheaf.write(NOTES)
        embedded(sheaf)
    server.vectors = lambda inputs: embedder().queries(inputs, 60)[:, ::-1]
    with start(tmp_path) as sheaf:
        assert sheaf.call("FindCandidates", query=CAR).retrieval == v1.RETRIEVAL_WORDS
        embedded(sheaf)
        assert sheaf.find(CAR)[0] == "home/car.md"
    assert len(server.passages()) == 2 * len(NOTES)


def test_a_model_that_is_replaced_under_a_running_indexer_is_noticed_before_it_embeds(sheaf, server):
    sheaf.write(NOTES)
    embedded(sheaf)
    server.vectors = lambda inputs: embedder().queries(inputs, 60)[:, ::-1]
    eventually(lambda: not sheaf.services.maintenance._embedding._was_busy)
    sheaf.write({"new.md": "# Birds\n\nA heron."})
    eventually(lambda: len(server.passages()) == 2 * len(NOTES) + 1)
    embedded(sheaf)
    assert sheaf.find(CAR)[0] == "home/car.md"


def test_none_turns_the_model_off_and_deletes_its_vectors(sheaf, start):
    sheaf.write(NOTES)
    embedded(sheaf)
    with start(sheaf.services.settings.data_dir, embedding_model="none"):
        assert not sheaf.call("GetStatus").HasField("embedding")
        assert sheaf.find(CAR) == []
        eventually(lambda: not stored_vectors(sheaf))


def stored_vectors(sheaf):
    with sheaf.services.engine.database.read() as transaction:
        return {vector for (vector,) in transaction.run("SELECT vector FROM vectors")}


def test_erasure_covers_vectors(sheaf):
    sheaf.write(NOTES)
    session = Session(sheaf, [event("user", "My code word is heron.")])
    embedded(sheaf)
    before = stored_vectors(sheaf)
    sheaf.write({"home/car.md": None})
    session.call("DeleteSession")
    kept = stored_vectors(sheaf)

    def on_disk():
        data = b"".join(file.read_bytes() for file in sheaf.services.settings.data_path.glob("store.*"))
        return {vector for vector in before if vector in data}

    assert len(before - kept) == 2
    eventually(lambda: on_disk() == kept, 60)
