"""How source code ranks, and what of it a batch shows."""

import pytest

from tests.support.converting import prompt_for

STEPS = "".join(f"        total += weigh(item_{n}, scale={n})\n\n" for n in range(80))
BILLING = f'''import decimal

MAX_RETRIES = 3


class Billing:
    """Charges customers."""

    def refund(self, order):
        """Gives the money back."""
        if order.is_shipped:
            raise TooLate(order)
        return self.gateway.reverse(order.charge)

    def settle(self, ledger):
{STEPS}        archive(ledger, compression="brotli")

{STEPS}        return total
'''
USES = "def handle(order):\n" + "    parse_invoice(order)\n" * 6
DEFINES = "def parse_invoice(text):\n    lines = text.split()\n    return Record(lines, currency, rounding)\n"


def test_a_short_definition_comes_whole_and_is_named(sheaf):
    sheaf.write({"billing.py": BILLING})
    short = BILLING[BILLING.index("    def refund") : BILLING.index("    def settle")].rstrip()
    assert prompt_for(sheaf, "shipped", 56) == f"[billing.py:9-13] Billing.refund\n{short}"
    (passage,) = (p for p in sheaf.batch("shipped").documents[0].passages if "shipped" in p.text)
    assert (passage.text, passage.section, passage.heading, passage.partial) == (
        short,
        "Billing.refund",
        "",
        False,
    )


def test_a_long_one_comes_as_its_signature_and_the_lines_that_match(sheaf):
    sheaf.write({"billing.py": BILLING})
    prompt = prompt_for(sheaf, "brotli compression", 90)
    assert prompt.startswith("[billing.py:15") and "Billing.settle\n    def settle(self, ledger):" in prompt
    assert 'compression="brotli"' in prompt and "(… more code)" in prompt


@pytest.mark.parametrize(
    "query", ["parse_invoice", "where is parse_invoice defined?", "how does `parse_invoice` work"]
)
def test_where_a_symbol_is_defined_outranks_where_it_is_used(sheaf, query):
    sheaf.write({"a.py": USES, "notes.md": "# parse_invoice\n\nCall parse_invoice.", "z.py": DEFINES})
    assert sheaf.find(query)[0] == "z.py"
    assert prompt_for(sheaf, query, 50).startswith(f"[z.py:1-3] parse_invoice\n{DEFINES.strip()}")
    assert sheaf.find(query, filter={"paths": ["a.py"]}) == ["a.py"]


def test_a_question_for_its_uses_gets_those(sheaf):
    sheaf.write({"a.py": USES, "z.py": DEFINES})
    assert sheaf.find("callers of parse_invoice") == ["a.py", "z.py"]


@pytest.mark.parametrize(
    ("path", "asking"),
    [
        ("tests/retry.py", "test"),
        ("retry.spec.ts", "spec"),
        ("a/vendor/retry.py", "vendored"),
        ("retry_old.py", "old"),
        ("retry.py.bak", "bak"),
        ("generated/retry.py", "generated code"),
        ("retry_pb2.py", "generated code"),
        ("CHANGELOG.md", "changelog"),
    ],
)
def test_tests_and_copies_rank_lower_unless_asked_for(sheaf, path, asking):
    own = "def pause(attempt):\n    return attempt * backoff + jitter + floor + ceiling\n"
    sheaf.write({path: "backoff = backoff * scale + base + margin\n", "src/wait.py": own})
    assert sheaf.find("the backoff growing") == ["src/wait.py", path]
    assert sheaf.find(f"the backoff growing, {asking}") == [path, "src/wait.py"]


def test_other_documents_are_not_judged_by_their_folders(sheaf):
    sheaf.write(
        {
            "vendor/a.md": "Rent, rent.",
            "tests/b.md": "Rent, rent.",
            "CHANGELOG.md": "Rent, rent.",
            "z.md": "Rent.",
        }
    )
    assert sheaf.find("rent")[-1] == "z.md"


def test_source_comes_first_however_many_tests_match_better(sheaf):
    names = [first + vowel * count for first in "bcdfghjk" for vowel in "aeiou" for count in (1, 2)]
    tests = {f"tests/{name}.py": f"backoff = backoff + {name}x\n" for name in names}
    sheaf.write(tests | {"wait.py": "def pause(attempt):\n    return attempt * backoff\n"})
    assert sheaf.find("backoff growing", limit=1) == ["wait.py"]
    assert sorted(d.path for batch in sheaf.walk("backoff growing") for d in batch.documents) == [
        *sorted(tests),
        "wait.py",
    ]
