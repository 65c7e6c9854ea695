"""`sheaf index`, and the sync that `--from` does."""

from __future__ import annotations

import json
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from sheaf import v1
from sheaf.contract.arguments import collection_name
from sheaf.contract.enums import enum_word
from sheaf.contract.json_form import json_form
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import to_json
from sheaf_app.cli import terminal
from sheaf_app.cli.context import Context, Registry
from sheaf_app.folder.scanner import Scanner, existing_folder
from sheaf_app.folder.sync import Mirror, Progress, Report, own_collection
from sheaf_app.runtime.vector_wait import BRIEF_SECONDS, await_vectors, described, embedding_of
from sheaf_indexer.model.media import counted_media, is_media

_LISTED = 20
_INDEXING = "Indexing"
_COUNTED = (v1.OUTCOME_CREATED, v1.OUTCOME_UPDATED, v1.OUTCOME_UNCHANGED, v1.OUTCOME_DELETED)


def register(commands: Registry) -> None:
    parser = commands.add("index", "Mirror a folder into a collection.", _index)
    parser.add_argument("folder", metavar="FOLDER")
    parser.add_argument("--watch", action="store_true", help="Keep running, and follow changes.")
    parser.add_argument(
        "--replace", action="store_true", help="Take the collection over from another folder."
    )


def mirror_of(context: Context, folder: Path) -> Mirror:
    arguments, services = context.arguments, context.services
    scanner = Scanner(
        folder, arguments.include, arguments.exclude, services.settings.data_path, convert=arguments.convert
    )
    return Mirror(services.indexer, context.collection, scanner, replace=getattr(arguments, "replace", False))


def adopt_folder(context: Context) -> Path:
    context.folder = existing_folder(context.arguments.from_folder)
    context.collection = context.collection or own_collection(context.folder)
    return context.folder


def sync_first(context: Context) -> None:
    with _progress_bar() as progress:
        report = mirror_of(context, adopt_folder(context)).sync(progress)
    _list_problems(report, only_new=True)
    _list_notices(report)


def vectors_first(context: Context) -> None:
    """Before a question. One about a folder has asked for it to be indexed, and so waits for all of it."""
    with _progress_bar("Embedding") as progress:
        seconds = math.inf if context.folder else BRIEF_SECONDS
        embedding = await_vectors(context.services, context.collection, seconds, progress)
    if embedding.pending:
        terminal.remark(terminal.one_line(described(embedding)))


def _index(context: Context) -> int:
    mirror = mirror_of(context, existing_folder(context.arguments.folder))
    started = time.monotonic()
    if not context.arguments.watch:
        with _progress_bar() as progress:
            report = mirror.sync(progress)
        if not context.arguments.json:
            _show(context, report, started)
        with _progress_bar("Embedding") as progress:
            embedding = await_vectors(
                context.services, context.collection, math.inf, progress, through_pauses=True
            )
        unfinished = embedding.pending
        if context.services.is_remote:
            embedding = embedding_of(context.services, context.collection)
        if context.arguments.json:
            _show(context, report, started, embedding)
        elif embedding.model:
            terminal.say(terminal.one_line(described(embedding)))
        return 1 if report.unreadable or unfinished else 0

    from sheaf_app.folder.watcher import watch

    stop = threading.Event()
    with _progress_bar() as progress:
        syncs = watch(mirror, stop, progress)
        first = next(syncs)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    assert isinstance(first, Report)
    _show(context, first, started)
    if (embedding := embedding_of(context.services, context.collection)).model:
        terminal.remark(terminal.one_line(described(embedding)))
    terminal.remark("Watching for changes. Press Ctrl-C to stop.")
    for result in syncs:
        if isinstance(result, SheafError):
            terminal.remark(f"sheaf: {result}")
        elif any(written.outcome != v1.OUTCOME_UNCHANGED for written in result.results):
            _show(context, result, None)
    return 0


def _show(
    context: Context, report: Report, started: float | None, embedding: v1.Embedding | None = None
) -> None:
    counts = {enum_word(v1.Outcome, outcome): report.outcomes[outcome] for outcome in _COUNTED}
    counts["skipped"] = len(report.skipped)
    name = collection_name(context.collection)
    if context.arguments.json:
        problems = {
            "skipped_files": report.skipped,
            "warnings": _warnings(report),
            "unreadable_folders": report.unreadable,
        }
        listed = {
            kind: [{"path": p, "message": m} for p, m in found.items()] for kind, found in problems.items()
        }
        listed["unmatched_patterns"] = [
            {"option": option, "pattern": text} for option, text in report.unmatched
        ]
        hints = {"notes": report.hints} if report.hints else {}
        vectors = {"embedding": json.loads(json_form(embedding))} if embedding and embedding.model else {}
        print(to_json({"collection": name, **counts, **listed, **hints, **vectors}), flush=True)
        return
    _list_problems(report, only_new=started is None)
    if started is not None:
        _list_notices(report)
        for hint in report.hints:
            terminal.remark(f"note: {hint}")
    took = "" if started is None else f" in {time.monotonic() - started:.1f} s"
    terminal.say(f"Indexed {name}{took}: " + ", ".join(f"{count:,} {word}" for word, count in counts.items()))
    sys.stdout.flush()


def _warnings(report: Report) -> dict[str, str]:
    return {result.path: result.message for result in report.results if result.message and not result.reason}


def _list_problems(report: Report, *, only_new: bool) -> None:
    new = {result.path for result in report.results if result.reason != Reason.MEMORY_NOTE}
    skipped = {path: why for path, why in report.skipped.items() if path in new or not only_new}
    if len(media := list(filter(is_media, skipped))) > 1:
        terminal.remark(f"skipped: {counted_media(media)}")
        skipped = {path: why for path, why in skipped.items() if not is_media(path)}
    unreadable = {path: f"{why}; its documents are kept" for path, why in report.unreadable.items()}
    for kind, found in (("skipped", skipped), ("warning", _warnings(report)), ("cannot list", unreadable)):
        for path, message in list(found.items())[:_LISTED]:
            terminal.remark(terminal.one_line(f"{kind}: {path}: {message}"))
        if len(found) > _LISTED:
            terminal.remark(
                f"{kind}: {len(found) - _LISTED:,} more; `sheaf status --view warnings` lists them"
            )


def _list_notices(report: Report) -> None:
    for notice in report.notices:
        terminal.remark(terminal.one_line(f"warning: {notice}"))


@contextmanager
def _progress_bar(step: str = _INDEXING) -> Iterator[Progress]:
    """Appears only on a terminal, and only once there is something to read."""
    with ExitStack() as stack:
        bars: list[tuple[Any, int]] = []

        def update(done: int, total: int) -> None:
            if not bars and sys.stderr.isatty():
                from rich import console, progress

                count = progress.DownloadColumn() if step == _INDEXING else progress.MofNCompleteColumn()
                columns = (*progress.Progress.get_default_columns(), count)
                bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
                bars.append((stack.enter_context(bar), bar.add_task(step)))
            for bar, task in bars:
                bar.update(task, completed=done, total=total)

        yield update
