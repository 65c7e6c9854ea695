"""A chat loop whose prompt stays inside a budget, however long the conversation grows.

Run `python examples/chat_loop.py examples/notes`, and type one question a line.
"""

import json
import sys
import uuid
from typing import Any

import sheaf_app
from sheaf import Client, Session

Message = dict[str, Any]


def stand_in_model(messages: list[Message]) -> Message:
    """Looks each question up, then quotes what it found. Put a call to a real model here."""
    last = messages[-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": last["content"]}
    function = {"name": "look_up", "arguments": json.dumps({"topic": last["content"]})}
    return {"role": "assistant", "tool_calls": [{"id": uuid.uuid4().hex, "function": function}]}


def look_up(sheaf: Client, topic: str) -> str:
    return next(sheaf.collect(topic, format="prompt", max_tokens=200)).prompt or "Nothing found."


def answer(sheaf: Client, session: Session, question: str) -> str:
    session.add_user(question)
    while True:
        reply = stand_in_model(session.messages(max_tokens=1000))
        session.append(reply)
        if not reply.get("tool_calls"):
            return str(reply["content"])
        for call in reply["tool_calls"]:
            session.add_tool(call["id"], look_up(sheaf, **json.loads(call["function"]["arguments"])))


def main(folder: str) -> None:
    with sheaf_app.open(folder) as sheaf:
        session = sheaf.session(f"chat-{uuid.uuid4().hex[:8]}")
        session.add_system("Answer from the notes, and cite them.")
        for question in filter(None, map(str.strip, sys.stdin)):
            print(answer(sheaf, session, question), end="\n\n", flush=True)
        print(f"{session.stats().total_turns} turns are kept in the session {session.session_id}.")


if __name__ == "__main__":
    main(sys.argv[1])
