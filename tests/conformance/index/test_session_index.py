"""A session's own index in memory gives the views that the shared index gives, and spares it a write each turn."""

import random

from sheaf_indexer.index import histories
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.store.collections import EntryKind
from tests.support.conversations import Session, chat, event

WORDS = [f"{animal}{n}" for animal in ("otter", "heron", "수달") for n in range(60)]
KINGFISHER = event("user", "A kingfisher nests by the weir.")


def long_session(sheaf):
    """Its index takes several steps to build."""
    chance = random.Random(0)
    said = (" ".join(chance.choices(WORDS, k=chance.randint(20, 90))) for _ in range(300))
    return Session(sheaf, [event(("user", "assistant")[n % 2], text) for n, text in enumerate(said)])


def shared_revision(sheaf, view):
    collection = int(view.revision.partition("-")[0], 16)
    return sheaf.services.engine.tracked()[Namespace(collection, EntryKind.EVENTS)]


def test_a_long_session_moves_to_its_own_index_with_no_change_in_its_views(sheaf):
    session = long_session(sheaf)
    views = [session.prompt(800, query="otter7 heron3")]
    sheaf.services.engine.histories.build(sheaf.services.engine.database, 60)
    views.append(session.prompt(800, query="otter7 heron3"))
    assert len({view.prompt for view in views}) == 1
    assert (reached := shared_revision(sheaf, views[-1]))
    session.append(KINGFISHER, *chat(20))
    view = session.prompt(300, query="kingfisher")
    assert "by the weir" in view.prompt
    assert shared_revision(sheaf, view) == reached


def test_a_session_that_outgrows_its_own_index_goes_back_to_the_shared_one(sheaf, monkeypatch):
    monkeypatch.setattr(histories, "_MOST_EVENTS", 50)
    session = Session(sheaf, chat(20))
    assert not shared_revision(sheaf, session.prompt(300, query="kingfisher"))
    session.append(KINGFISHER, *chat(20))
    view = session.prompt(300, query="kingfisher")
    assert "by the weir" in view.prompt
    assert shared_revision(sheaf, view)


def test_a_forgotten_event_leaves_the_own_index(sheaf):
    session = Session(sheaf, [KINGFISHER, *chat(20)])
    assert "weir" in session.prompt(300, query="kingfisher").prompt
    session.call("ForgetEvents", sequences=[1])
    assert "weir" not in session.prompt(300, query="kingfisher").prompt
