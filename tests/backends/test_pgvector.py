import pytest

from sheaf import v1
from sheaf_indexer.index.vector import pgvector
from tests.support.harness import Harness
from tests.support.meaning import CAR, NOTES, ModelServer, embedded
from tests.support.processes import eventually

CROWD = {f"garage/{n}.md": f"# Cars\n\nAutomobile {n} fails to crank in the morning." for n in range(150)}


def indexed(postgres, url):
    return int(postgres.sql("SELECT COUNT(*) FROM sheaf.vector_index_384", url))


@pytest.mark.parametrize("exact_rows", [pgvector.EXACT_ROWS, 2])
def test_pgvector_holds_the_vectors_and_lets_them_go(postgres, tmp_path, monkeypatch, exact_rows):
    monkeypatch.setattr(pgvector, "EXACT_ROWS", exact_rows)
    url = postgres.new_database()
    with Harness.start(tmp_path, database_url=url, embedding_model="english") as sheaf:
        sheaf.write(NOTES | CROWD)
        assert embedded(sheaf).done == indexed(postgres, url) == len(NOTES | CROWD)
        assert sheaf.find("baking sourdough")[0] == "home/bread.md"
        assert sheaf.find(CAR, filter=v1.Filter(path_prefix="home"))[0] == "home/car.md"
        sheaf.write(dict.fromkeys(CROWD))
        assert indexed(postgres, url) == len(NOTES)
        sheaf.call("DeleteCollection")
        assert indexed(postgres, url) == 0


def test_a_database_without_it_works_and_is_filled_once_it_has_it(postgres, tmp_path):
    url = postgres.new_database()
    name = url.rpartition("/")[2]
    postgres.sql(f"CREATE ROLE {name} LOGIN; ALTER DATABASE {name} OWNER TO {name}")
    settings = {"database_url": postgres.url(name, name), "embedding_model": "english"}
    with Harness.start(tmp_path, **settings) as sheaf:
        sheaf.write(NOTES)
        embedded(sheaf)
        before = sheaf.find(CAR)
    assert (before[0], postgres.sql("SELECT to_regclass('sheaf.vector_index_384')", url)) == (
        "home/car.md",
        "",
    )
    postgres.sql("CREATE EXTENSION vector", url)
    with Harness.start(tmp_path, **settings) as sheaf:
        eventually(lambda: sheaf.find(CAR) == before)
        assert indexed(postgres, url) == len(NOTES)


def test_two_indexers_do_not_embed_the_same_text(postgres, tmp_path):
    url = postgres.new_database()
    with (
        ModelServer() as server,
        Harness.start(tmp_path / "a", database_url=url, **server.settings) as first,
        Harness.start(tmp_path / "b", database_url=url) as second,
    ):
        first.write(NOTES | CROWD)
        assert embedded(second).done == len(NOTES | CROWD)
        assert first.ranking(CAR) == second.ranking(CAR)
        # Both may begin a batch before either has the lease.
        assert len(server.passages()) <= len(NOTES | CROWD) + 32
