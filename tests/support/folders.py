"""Mirrors a folder into a harness's collection, and lists what a collection holds."""

from sheaf import v1
from sheaf_app.folder.scanner import Scanner
from sheaf_app.folder.sync import Mirror


def mirror_of(sheaf, folder, include=(), exclude=(), **options):
    scanner = Scanner(folder, include, exclude, sheaf.services.settings.data_path)
    return Mirror(sheaf.services.indexer, sheaf.collection, scanner, **options)


def pages(sheaf, method, **fields):
    """Every page of a list. After the first, the cursor alone is sent."""
    replies = [sheaf.call(method, **fields)]
    while cursor := replies[-1].page.next_cursor:
        replies.append(sheaf.call(method, cursor=cursor, collection=""))
    return replies


def listing(sheaf, **fields):
    replies = pages(sheaf, "GetStatus", view=v1.STATUS_VIEW_DOCUMENTS, page_size=100, **fields)
    return {document.path: document for reply in replies for document in reply.documents}


def warnings_of(sheaf):
    replies = pages(sheaf, "GetStatus", view=v1.STATUS_VIEW_WARNINGS)
    return [(warning.path, warning.code) for reply in replies for warning in reply.warnings]


def issues_of(sheaf, **fields):
    replies = pages(sheaf, "Validate", **fields)
    return [(issue.path, issue.line, issue.code) for reply in replies for issue in reply.issues]


def text_of(sheaf, path, **fields):
    return sheaf.call("ReadDocument", path=path, **fields).content


def places(sheaf, query, **fields):
    replies = pages(sheaf, "SearchText", query=query, **fields)
    return [(match.path, match.line, match.column) for reply in replies for match in reply.matches]
