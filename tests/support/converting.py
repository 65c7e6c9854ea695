"""Short ways to convert a file, in this process or through the services."""

from sheaf import v1
from sheaf_indexer.convert.conversion import convert
from sheaf_indexer.convert.detection import format_of


def converted(path, content):
    content = content.encode() if isinstance(content, str) else content
    return convert(format_of(path, content, convert=True), content)


def markdown_of(path, content):
    return converted(path, content).utf8.decode()


def write_one(sheaf, path, content, **fields):
    content = content.encode() if isinstance(content, str) else content
    write = v1.DocumentWrite(path=path, content=content, **fields)
    return sheaf.call("WriteDocuments", writes=[write]).results[0]


def prompt_for(sheaf, topic, max_tokens=200):
    return sheaf.batch(topic, format=v1.FORMAT_PROMPT, max_tokens=max_tokens).prompt
