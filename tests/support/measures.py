"""The contract's units, worked out apart from the product's code so that they can check it."""

import json
import re

from google.protobuf.json_format import MessageToDict


def chars(text):
    return len(text.encode("utf-16-le")) // 2


def json_of(message):
    fields = MessageToDict(message, preserving_proto_field_name=True)
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":"))


def lines_of(text):
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def paths_of(batches):
    return [document.path for batch in batches for document in batch.documents]


def passages_of(batch):
    return [passage for document in batch.documents for passage in document.passages]


def content_of(batch):
    """A batch without the fields that may differ between two deliveries of it."""
    fields = MessageToDict(batch, preserving_proto_field_name=True)
    fields["batch"].pop("continuation_token", None)
    return {
        name: value for name, value in fields.items() if name not in ("cache", "revision", "memory_write")
    }
