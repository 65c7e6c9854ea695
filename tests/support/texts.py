"""Documents for tests: awkward ones for properties, and ordinary ones."""

import random

from hypothesis import strategies as st

_PIECES = [
    *(
        "otter",
        "otter ",
        "otter. ",
        "heron ",
        "The river bends north of the old mill. ",
        "수달은 강에 산다. ",
    ),
    *("図書館で勉強します。", "ห้องสมุด", "🧭", "👩‍👩‍👧", "e\u0301", '"', "\\", "<|endoftext|>", "k" * 90),
    *(
        " ",
        "    ",
        "\t",
        "\n",
        "\n\n",
        "\r\n",
        "\r\n\r\n",
        "\r",
        "\u2028",
        "\x85",
        "\x0c",
        "\u00a0",
        "\u3000",
    ),
    *("\n# ", "\n## Otter 🧭\n", "\n- ", "\n> ", "\n```\n", "\n| a | b |\n|---|---|\n", "\n===\n", "<div>"),
    *("[[a]]", " #tag ", "**", "\n[ref]: /url\n"),
]
FRONT_MATTERS = ["", "---\ntitle: Secret 🧭\ntags: [hidden]\n---\n", "---\r\nkind: 비밀\r\n---\r\n"]

_runs = st.tuples(
    st.lists(st.sampled_from(_PIECES), max_size=12).map("".join), st.sampled_from([1, 1, 4, 40])
)
bodies = st.lists(_runs, max_size=4).map(lambda runs: "".join(text * times for text, times in runs))
paths = st.builds(
    "{}{}{}".format,
    st.sampled_from(["", "notes/", "회의/2026 🧭/", 'say "x"/']),
    st.sampled_from("abcdefgh"),
    st.sampled_from([".md", ".md", ".txt", ".py"]),
)


@st.composite
def awkward_documents(draw):
    """Maps each path to its front matter and its body."""
    return {
        path: (draw(st.sampled_from(FRONT_MATTERS)) if path.endswith(".md") else "", draw(bodies))
        for path in draw(st.lists(paths, min_size=1, max_size=6, unique=True))
    }


def prose(seed, topic="otter", paragraphs=6):
    """A note with headings, and paragraphs of which some mention `topic`."""
    chance = random.Random(seed)
    words = "river bank stone willow current morning survey count track shallow winter reed mill".split()  # noqa: SIM905

    def sentence():
        chosen = chance.choices([*words, topic], [*[3] * len(words), 1], k=chance.randint(9, 20))
        return " ".join(chosen).capitalize() + "."

    sections = [
        f"## Part {number}\n\n" + " ".join(sentence() for _ in range(chance.randint(2, 5)))
        for number in range(paragraphs)
    ]
    return f"# Survey {seed}\n\nAbout the {topic}, visit {seed}.\n\n" + "\n\n".join(sections) + "\n"


def notes(count, topic="otter", paragraphs=2):
    return {f"notes/{number:03}.md": prose(number, topic, paragraphs) for number in range(count)}


def sightings(animal, count):
    return {f"{animal}/{n:03}.md": f"The {animal} was seen {n} times by the mill." for n in range(count)}


_LEVELS = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(18))
# Files made to exhaust a parser.
HOSTILE = {
    "brackets": "[" * 100_000,
    "quotes": ">" * 100_000,
    "attribute lists": "# " + "{#a " * 50_000,
    "html headings": "<h2>" + "<h2 <b>a" * 50_000,
    "bracketed links": "[[a]](" * 3_000,
    "lists": "- " * 50_000,
    "alias": f"---\na0: &a0 [x]\n{_LEVELS}---\n",
    "self alias": "---\na: &a [*a]\n---\n",
    "nesting": "---\na: " + "[" * 50_000 + "]" * 50_000 + "\n---\n",
    "toml nesting": "+++\na = " + "[" * 50_000 + "]" * 50_000 + "\n+++\n",
}


FILLER = "".join(f"Shelf {n} holds nothing of interest this week. " for n in range(60))
