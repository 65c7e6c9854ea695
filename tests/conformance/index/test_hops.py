"""What the best passages embed, link to or name joins the ranking."""

import pytest

from sheaf import v1
from tests.support.measures import paths_of
from tests.support.texts import notes

FILLER = "".join(f"Shelf {n} holds nothing of interest this week.\n\n" for n in range(60))
LEADS = {
    "wiki link": "The zeppelin hangar is run by [[Harbour Trust]].",
    "markdown link": "The zeppelin hangar is run by [them](owners/Harbour%20Trust.md).",
    "name": "The zeppelin hangar is run by the Harbour Trust.",
}
TRUST = {"owners/Harbour Trust.md": "Founded in 1911, with its seat in Kiel."}


def test_an_embedded_block_is_cited_where_it_stands(sheaf):
    regions = f"{FILLER}Seoul, Busan and Daegu. ^list\n\n{FILLER}"
    sheaf.write(
        {"Shipping.md": "# Shipping\n\n## Delivery areas\n\n![[Regions#^list]]\n", "Regions.md": regions}
    )
    prompt = sheaf.batch("delivery areas", format=v1.FORMAT_PROMPT, max_tokens=60).prompt
    assert "Seoul, Busan and Daegu." in prompt.split("[Regions.md:")[1]


@pytest.mark.parametrize("lead", LEADS)
def test_a_document_that_the_best_passage_leads_to_is_counted_and_given_once(sheaf, lead):
    sheaf.write({"hangar.md": LEADS[lead]} | TRUST | notes(5))
    batches = sheaf.walk("zeppelin hangar", max_docs=1)
    assert paths_of(batches) == sheaf.find("zeppelin hangar") == ["hangar.md", *TRUST]
    assert batches[0].batch.matched_total == 2
    assert "1911" in batches[1].documents[0].passages[0].text


@pytest.mark.parametrize(
    ("topic", "fields"),
    [("zeppelin hangar", {"filter": v1.Filter(paths=["!owners/"])}), ('"zeppelin hangar"', {})],
)
def test_filters_and_phrases_bind_a_hop(sheaf, topic, fields):
    sheaf.write({"hangar.md": LEADS["wiki link"]} | TRUST)
    batches = sheaf.walk(topic, **fields)
    assert (paths_of(batches), batches[0].batch.matched_total) == (["hangar.md"], 1)
