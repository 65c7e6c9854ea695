"""A file that cannot be read is named with its cause, and the rest go on."""

import os
import random
import signal
from contextlib import closing
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from sheaf import SheafError, v1
from sheaf_indexer.ingest.convert_pool import ConvertPool
from sheaf_indexer.ingest.workers import Workers
from tests.support.converting import write_one
from tests.support.folders import mirror_of, text_of
from tests.support.made import office, pdfs
from tests.support.made.containers import ole, zipped
from tests.support.made.hangul import hwp, hwpx

PDF, WORD = pdfs.drawn(pdfs.lines("An otter swims.")), office.word("An otter swims.")
SEALED_MAIL = b"Subject: Hi\nContent-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAGCSqG"
UNREADABLE = {
    "scan.pdf": (pdfs.drawn(pdfs.scan), "run OCR"),
    "stamped.pdf": (
        pdfs.drawn(lambda page: (pdfs.scan(page), pdfs.lines("Scanned by", top=20)(page))),
        "OCR",
    ),
    "blank.docx": (office.word(), "it has no text"),
    "app.html": (b"<script>start()</script>", "--no-convert"),
    "locked.pdf": (pdfs.drawn(pdfs.lines("Secret."), encrypt="password"), "encrypted"),
    "locked.docx": (office.ENCRYPTED, "encrypted"),
    "locked.xlsx": (office.ENCRYPTED, "encrypted"),
    "locked.xls": (ole({"Workbook": b"\x09\x08\x02\x00\x00\x06\x2f\x00\x02\x00\x01\x00"}), "encrypted"),
    "locked.hwp": (hwp("비밀", flags=3), "encrypted"),
    "locked.hwpx": (hwpx("비밀", manifest="<m><encryption-data/></m>"), "encrypted"),
    "locked.eml": (SEALED_MAIL, "encrypted"),
    "cut.pdf": (PDF[:200], "damaged"),
    "cut.docx": (WORD[:2000], "damaged"),
    "cut.ipynb": (b'{"cells": [', "damaged"),
    "other.pptx": (zipped({"a.txt": "a"}), "damaged"),
    "empty.xlsx": (b"", "no bytes"),
    "drm.docx": (b"\x9b DRMONE" + bytes(range(256)), "DRM"),
    "old.doc": (ole({"WordDocument": b"1"}), "save it as DOCX"),
    "pointer.pdf": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
}


def test_each_is_skipped_with_what_to_do(sheaf, tmp_path):
    for name, content in {"good.pdf": PDF, **{name: pair[0] for name, pair in UNREADABLE.items()}}.items():
        (tmp_path / name).write_bytes(content)
    skipped = mirror_of(sheaf, tmp_path).sync().skipped
    assert {name: advice in skipped[name] or skipped[name] for name, (_, advice) in UNREADABLE.items()} == (
        dict.fromkeys(skipped, True)
    )
    assert sheaf.find("otter") == ["good.pdf"]


def test_a_refused_write_keeps_the_document_that_was_there(sheaf):
    sheaf.write({"a.pdf": PDF})
    assert write_one(sheaf, "a.pdf", PDF[:200]).reason == "NOT_TEXT"
    assert "otter" in text_of(sheaf, "a.pdf")


def test_files_with_changed_bytes_are_read_or_refused(sheaf):
    chance, files = random.Random(0), {}
    sound = {
        "pdf": PDF,
        "docx": WORD,
        "xls": office.xls({"S": [["a", 1]]}),
        "hwp": hwp("수달"),
        "hwpx": hwpx("수달"),
    }
    for number, (suffix, content) in enumerate(list(sound.items()) * 8):
        changed = bytearray(content)
        for _ in range(10):
            changed[chance.randrange(8, len(changed))] = chance.randrange(256)
        files[f"{number}.{suffix}"] = bytes(changed)
    results = sheaf.write(files).results
    assert {result.outcome for result in results} == {v1.OUTCOME_CREATED, v1.OUTCOME_REJECTED}
    assert all(text_of(sheaf, r.path).strip() if not r.reason else ";" in r.message for r in results)


def test_a_file_that_unpacks_to_too_much_is_refused(sheaf):
    file = BytesIO()
    with (
        ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("word/document.xml", "w") as part,
    ):
        for _ in range(513):
            part.write(bytes(1 << 20))
    assert "unpacks to more than 512 MiB" in write_one(sheaf, "a.docx", file.getvalue()).message


def test_a_small_file_with_too_much_text_is_refused(sheaf):
    result = write_one(sheaf, "a.xlsx", office.xlsx({"S": [["otter " * 5000] * 2] * 150}))
    assert (result.reason, "8 MiB" in result.message) == ("LIMIT_EXCEEDED", True)


@pytest.mark.parametrize(("row", "problem"), [(6000, "memory"), (1_000_000, "too far apart")])
def test_a_file_that_needs_too_much_memory_is_refused(sheaf, row, problem):
    # The empty cells between these two are held too.
    vast = office.xlsx({"S": [["a"]]}, lambda book: book.worksheets()[0].write(row, 16_000, "z"))
    refused, written = sheaf.write({"a.xlsx": vast, "b.pdf": PDF}).results
    assert problem in refused.message and written.outcome == v1.OUTCOME_CREATED


@pytest.fixture
def signalled(monkeypatch):
    """Sends each of the listed signals to one worker, as it is given its file."""
    signals, take = [], Workers._take

    def take_and_signal(workers):
        worker = take(workers)
        if signals:
            os.kill(worker.pid, signals.pop())
        return worker

    monkeypatch.setattr(Workers, "_take", take_and_signal)
    return signals


@pytest.mark.parametrize(
    ("signals", "problem"), [([signal.SIGSEGV] * 2, "crashed"), ([signal.SIGSTOP], "within 3 seconds")]
)
def test_a_crash_or_a_hang_costs_only_that_file(signalled, signals, problem):
    signalled += signals
    with closing(ConvertPool(1, seconds=3)) as pool:
        first, second = pool.convert_all([("pdf", PDF), ("word", WORD)])
    assert isinstance(first, SheafError) and problem in first.message
    assert second.utf8 == b"An otter swims.\n"


def test_a_worker_that_died_for_another_reason_costs_nothing(signalled):
    signalled.append(signal.SIGKILL)
    with closing(ConvertPool(1)) as pool:
        assert pool.convert("word", WORD).utf8 == b"An otter swims.\n"


def test_a_converter_reads_no_other_file(sheaf, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("hunter2")
    entity = (
        f'<!DOCTYPE sec [<!ENTITY x SYSTEM "{secret.as_uri()}">]><sec><p><run><t>a &x;</t></run></p></sec>'
    )
    page = f'<p>An otter.</p><iframe src="{secret.as_uri()}"></iframe><object data="{secret}"></object>'
    assert "damaged" in write_one(sheaf, "a.hwpx", zipped({"Contents/section0.xml": entity})).message
    write_one(sheaf, "a.html", page, convert=True)
    assert text_of(sheaf, "a.html") == "An otter.\n"
