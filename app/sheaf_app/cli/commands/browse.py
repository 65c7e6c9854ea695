"""`sheaf read`, `search`, `status` and `validate`."""

from __future__ import annotations

from collections.abc import Iterable

from sheaf import v1
from sheaf.text.strings import counted
from sheaf_app.cli import options
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import DIM, one_line, remark, say, say_next_page
from sheaf_app.runtime.vector_wait import described


def register(commands: Registry) -> None:
    parser = commands.add("read", "Read a page of a document.", _read, reads=True)
    options.add_fields(parser, v1.ReadDocumentRequest, "path")
    parser = commands.add("search", "Find each occurrence of a string.", _search, reads=True)
    options.add_fields(parser, v1.SearchTextRequest, "query")
    parser = commands.add("status", "Say what a collection holds.", _status, reads=True)
    options.add_fields(parser, v1.GetStatusRequest)
    parser = commands.add(
        "validate", "Check links, anchors, front matter and memory notes.", _validate, reads=True
    )
    options.add_fields(parser, v1.ValidateRequest)


def _read(context: Context) -> None:
    def show(reply: v1.ReadDocumentResponse) -> None:
        say(reply.content, end="")
        say_next_page(reply.next_cursor)

    context.ask(context.request(v1.ReadDocumentRequest), v1.ReadDocumentResponse, show)


def _search(context: Context) -> None:
    def show(reply: v1.SearchTextResponse) -> None:
        for match in reply.matches:
            say(one_line(f"{match.path}:{match.line}:{match.column}: {match.text.expandtabs(4)}"))
        more = "" if reply.scan.complete else " so far"
        remark(f"Matches{more}: {reply.page.total:,}, in a search of {_scanned(reply.scan)}.", DIM)
        say_next_page(reply.page.next_cursor)

    context.ask(context.request(v1.SearchTextRequest), v1.SearchTextResponse, show)


def _status(context: Context) -> None:
    def show(reply: v1.GetStatusResponse) -> None:
        for document in reply.documents:
            tags = "".join(f" #{tag}" for tag in document.tags)
            backlinks = f" (backlinks: {document.backlinks_count})" if document.backlinks_count else ""
            say(one_line(f"{document.path}  {document.title}{tags}{backlinks}"))
        _show_warnings(reply.warnings)
        for collection in reply.collections:
            say(
                one_line(
                    f"{collection.name}  {collection.document_count:,} documents  {collection.folder}".rstrip()
                )
            )
        if not (reply.documents or reply.warnings or reply.collections):
            say(f"{_scanned(reply.scan)}. Warnings: {reply.warning_count:,}.")
            if reply.embedding.model:
                say(one_line(described(reply.embedding)))
            if reply.entrypoint:
                say(one_line(f"Start with {reply.entrypoint}"))
        say_next_page(reply.page.next_cursor)

    context.ask(context.request(v1.GetStatusRequest), v1.GetStatusResponse, show)


def _validate(context: Context) -> int:
    def show(reply: v1.ValidateResponse) -> None:
        for issue in reply.issues:
            say(one_line(f"{issue.path}:{issue.line}: {issue.code}: {issue.message}"))
        _show_warnings(reply.warnings)
        issues = f"{reply.issue_count:,}{'' if reply.scan.complete else ' or more'}"
        say(f"Checked {_scanned(reply.scan)}. Issues: {issues}. Warnings: {reply.warning_count:,}.")
        say_next_page(reply.page.next_cursor)

    return 0 if context.ask(context.request(v1.ValidateRequest), v1.ValidateResponse, show).ok else 1


def _show_warnings(warnings: Iterable[v1.FileWarning]) -> None:
    for warning in warnings:
        say(one_line(f"{warning.path}: {warning.code}: {warning.message}"))


def _scanned(scan: v1.Scan) -> str:
    skipped = f" ({counted(scan.skipped, 'other file')} skipped)" if scan.skipped else ""
    why = ", as the filter matches none" if scan.filter_matches_nothing else ""
    return counted(scan.documents, "document") + skipped + why
