"""Passages come with what they cannot be read without."""

import re

import pytest

from sheaf import v1
from sheaf_assembler.budget.tokenizers import counter
from tests.support.measures import lines_of, passages_of
from tests.support.texts import FILLER, notes

CITIES = [f"Town{chr(97 + n // 10)}{chr(97 + n % 10)}ville" for n in range(100)]
CITIES[63] = "Busan"
TABLES = {
    "offices.md": ("| City | Staff | Desks |", "\n|---|---|---|", "| {} | {} | {} |"),
    "offices.csv": ("City,Staff,Desks", "", "{},{},{}"),
    "offices.tsv": ("City\tStaff\tDesks", "", "{}\t{}\t{}"),
}
LEAD_IN = "To replace the pump, do this:"
STEPS = [
    "1. Switch the heater off at the wall and wait until it has cooled.",
    "2. Close both valves, the red one first and then the blue one.",
    "3. Put a bucket underneath, since some water always runs out.",
    "4. Loosen the flange with the long spanner from the tool box.",
    "5. Lift the old unit out and set the new one in its place.",
    "6. Open both valves again and look for drips along the seam.",
]
PROCEDURE = f"{FILLER}\n\n{LEAD_IN}\n\n" + "\n".join(STEPS) + f"\n\n{FILLER}\n"


def prompt_of(sheaf, topic, **fields):
    return sheaf.batch(topic, format=v1.FORMAT_PROMPT, **fields).prompt


def table(path):
    header, rule, row = TABLES[path]
    return f"{header}{rule}\n" + "".join(row.format(city, n, 2 * n) + "\n" for n, city in enumerate(CITIES))


@pytest.mark.parametrize("path", TABLES)
def test_a_row_comes_with_its_header_and_without_its_neighbours(sheaf, path):
    header, _, row = TABLES[path]
    sheaf.write({path: table(path)})
    prompt = prompt_of(sheaf, "Busan staff", max_tokens=80)
    assert prompt.index(header) < prompt.index(row.format("Busan", 63, 126))
    assert prompt.count("ville") <= 3


@pytest.mark.parametrize("path", TABLES)
@pytest.mark.parametrize("max_tokens", [30, 45, 80])
def test_a_header_never_comes_alone(sheaf, path, max_tokens):
    sheaf.write({path: table(path)})
    assert re.search("ville|Busan", prompt_of(sheaf, "staff desks", max_tokens=max_tokens))


@pytest.mark.parametrize("preamble", ["sep=,\r\n", "# exported 2026\n", "Offices,,\n,,\n", "\n"])
def test_a_line_before_the_header_is_not_taken_for_it(sheaf, preamble):
    sheaf.write({"offices.csv": preamble + table("offices.csv")})
    assert "City,Staff,Desks" in prompt_of(sheaf, "Busan", max_tokens=60)


@pytest.mark.parametrize("max_tokens", range(30, 90, 7))
def test_no_passage_ends_in_a_heading(sheaf, max_tokens):
    sheaf.write({"a.md": f"## Otters\n\nThey swim.\n\n## More otters\n\n{FILLER}"})
    assert not re.search(r"^#.*(\n\n\[|\Z)", prompt_of(sheaf, "otters", max_tokens=max_tokens), re.MULTILINE)


def test_a_header_is_a_passage_of_its_own_at_its_lines(sheaf):
    sheaf.write({"offices.md": (text := table("offices.md"))})
    header, *rows = passages_of(sheaf.batch("Busan", max_chars_per_doc=120))
    assert header.start_line == 1
    assert any("Busan" in row.text for row in rows)
    for passage in (header, *rows):
        assert passage.text + "\n" == "".join(lines_of(text)[passage.start_line - 1 : passage.end_line])


def test_a_step_comes_with_its_lead_in_and_the_other_steps(sheaf):
    sheaf.write({"pump.md": PROCEDURE})
    prompt = prompt_of(sheaf, "flange spanner", max_tokens=150)
    assert f"{LEAD_IN}\n\n" + "\n".join(STEPS) in prompt
    assert "more steps" not in prompt


@pytest.mark.parametrize("before", [STEPS[0], STEPS[2]])
def test_a_comment_does_not_end_a_procedure(sheaf, before):
    sheaf.write({"pump.md": PROCEDURE.replace(before, f"<!-- keep in order -->\n\n{before}")})
    prompt = prompt_of(sheaf, "flange spanner", max_tokens=160)
    assert [line for line in (LEAD_IN, *STEPS) if line not in prompt] == []


def test_steps_that_do_not_fit_are_marked_outside_the_text(sheaf):
    sheaf.write({"pump.md": PROCEDURE})
    prompt = prompt_of(sheaf, "flange spanner", max_tokens=60)
    assert LEAD_IN in prompt
    assert STEPS[3] in prompt
    assert re.search(r"^\[pump\.md:[\d-]+\] \(… more steps\)$", prompt, re.MULTILINE)
    passages = passages_of(sheaf.batch("flange spanner", max_chars_per_doc=120))
    assert [(p.text, p.partial) for p in passages] == [(LEAD_IN, False), (STEPS[3], True)]


@pytest.mark.parametrize("max_tokens", [30, 40, 60, 150])
def test_a_lead_in_never_comes_alone(sheaf, max_tokens):
    sheaf.write({"pump.md": PROCEDURE})
    assert "1. Switch" in prompt_of(sheaf, "replace the pump", max_tokens=max_tokens)


@pytest.mark.parametrize("max_tokens", range(30, 200, 17))
def test_code_keeps_its_introduction_and_an_open_fence_is_closed(sheaf, max_tokens):
    code = "".join(f"set option_{n} = {'zeppelin' if n == 7 else n}\n" for n in range(12))
    sheaf.write({"a.md": f"{FILLER}\n\nPut this in the file:\n\n```sh\n{code}```\n\n{FILLER}\n"})
    prompt = prompt_of(sheaf, "zeppelin", max_tokens=max_tokens)
    assert "zeppelin" in prompt
    assert prompt.count("```") == (2 if code in prompt else 0)
    assert ("more code" in prompt) == (code not in prompt)
    if max_tokens > 120:
        assert f"Put this in the file:\n\n```sh\n{code}```" in prompt


def test_twin_sections_say_which_parent_they_are_under(sheaf):
    keys = {"Windows": "Press Ctrl+K to search.", "macOS": "Press Cmd+K to search."}
    sections = (f"## {system}\n\n{FILLER}\n\n### Shortcuts\n\n{text}\n\n" for system, text in keys.items())
    sheaf.write({"keys.md": "# Keys\n\n" + "".join(sections)})
    passages = passages_of(sheaf.batch("shortcuts press search", max_chars_per_doc=80))
    assert [(p.section, p.heading, keys[p.section] in p.text) for p in passages] == [
        ("Windows", "Shortcuts", True),
        ("macOS", "Shortcuts", True),
    ]
    prompt = prompt_of(sheaf, "shortcuts press search", max_tokens=60)
    assert re.search(r"\] Windows.*\n[^\[]*Ctrl\+K[^\[]*\[keys\.md:[\d-]+\] macOS.*\n[^\[]*Cmd\+K", prompt)


@pytest.mark.parametrize(
    ("topic", "wanted"),
    [
        ("opens again", "The vault is locked nightly. It opens again at six."),
        ("여섯 시에 열린다", "금고는 밤마다 잠긴다. 그것은 여섯 시에 다시 열린다."),
        ("guidance", "See [[FAQ#Can I move?|moving]] for guidance."),
        ("guidance", "See [Can I move? Yes. Always](faq.md) for guidance."),
    ],
)
def test_a_sentence_comes_whole_and_with_the_one_that_it_leans_on(sheaf, topic, wanted):
    sheaf.write({"a.md": f"{FILLER}{wanted} {FILLER}"})
    assert [p.text for p in passages_of(sheaf.batch(topic, max_chars_per_doc=len(wanted) + 9))] == [wanted]


def test_front_matter_values_are_evidence(sheaf):
    sheaf.write({"acme.md": "---\nrenewal: 2026-09-01\nbudget: 48000\n---\nMet at the fair."} | notes(5))
    batch = sheaf.batch("renewal budget")
    first = passages_of(batch)[0]
    assert (first.text, first.start_line, first.end_line) == ("renewal: 2026-09-01\nbudget: 48000", 2, 3)
    assert "nowhere" not in " ".join(batch.memory_packet.open_questions)
    assert [p.text for p in passages_of(sheaf.batch("fair"))] == ["Met at the fair."]


def test_a_structured_batch_of_500_tokens_holds_150_of_source_text(sheaf):
    sheaf.write(notes(30, paragraphs=6))
    for topic in ("otter survey", "willow on the river bank", "how was the winter reed count?"):
        passages = passages_of(sheaf.batch(topic, max_tokens=500))
        assert sum(counter("o200k_base")(passage.text) for passage in passages) >= 150
