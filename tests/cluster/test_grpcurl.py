"""A client that has no `.proto` file runs the main job from reflection alone."""

import base64
import json

from tests.cluster.tools import run
from tests.support.texts import notes


def test_grpcurl_writes_collects_resumes_and_reads_an_errors_reason(command):
    with command.serving() as server:

        def call(role, method, fails=False, **fields):
            name = f"sheaf.v1.{role.title()}Service/{method}"
            return run(
                "grpcurl", "-plaintext", "-d", json.dumps(fields), server.addresses[role], name, fails=fails
            )

        assert "sheaf.v1.SessionService" in run(
            "grpcurl", "-plaintext", server.addresses["assembler"], "list"
        )
        writes = [
            {"path": p, "content": base64.b64encode(text.encode()).decode()} for p, text in notes(5).items()
        ]
        assert call("indexer", "WriteDocuments", writes=writes).count("OUTCOME_CREATED") == 5
        fields, paths = {"topic": "otter", "max_docs": 2}, []
        while fields:
            reply = json.loads(call("assembler", "CollectContext", max_batches=1, **fields))
            paths += [document["path"] for document in reply["documents"]]
            fields = reply["batch"]["has_more"] and {
                "continuation_token": reply["batch"]["continuation_token"]
            }
        assert sorted(paths) == list(notes(5))
        assert '"reason": "TOPIC_REQUIRED"' in call("assembler", "CollectContext", fails=True)
