"""The API keys that the gateways' tests start servers with."""

import json

WRITER, READER, PAIR = "writer-0123456789abcdef", "reader-0123456789abcdef", "pair-0123456789abcdef"


def key_options(folder):
    keys = [
        {"key": WRITER, "collections": ["*"], "access": "write"},
        {"key": READER, "collections": ["ours"], "access": "read"},
        {"key": PAIR, "collections": ["ours", "ours-too"], "access": "read"},
    ]
    (folder / "keys.json").write_text(json.dumps(keys))
    return "--api-keys-file", folder / "keys.json"


def bearer(key):
    return {"authorization": f"Bearer {key}"} if key else {}
