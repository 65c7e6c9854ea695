"""`sheaf user …`."""

from __future__ import annotations

from typing import Any

from sheaf import User, v1
from sheaf.client.session import request_for
from sheaf.rpc.channel import Reply
from sheaf.text.strings import counted, to_json
from sheaf_app.cli import options
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import BOLD, minute_of, one_line, remark, say, say_next_page


def register(commands: Registry) -> None:
    group = commands.group("user", "Keep facts about a user; export or erase all that is held on them.")
    group.add_call("put-fact", "Store a fact.", "PutFact", _show_stored, "user_id", "key", "text")
    group.add_call("facts", "List facts.", "ListFacts", _show_facts, "user_id")
    group.add_call(
        "delete-fact",
        "Erase a fact and its history.",
        "DeleteFact",
        lambda _: say("Deleted."),
        "user_id",
        "key",
    )
    group.add_call("forget", "Erase a user's sessions and facts.", "ForgetUser", _show_forgotten, "user_id")
    parser = group.add("export", "Print a user's facts and sessions as JSON.", _export, reads=True)
    options.add_fields(parser, v1.ForgetUserRequest, "user_id")


def _export(context: Context) -> None:
    def ask(reply_type: type[Reply], **fields: Any) -> Reply:
        request = request_for(reply_type, {"collection": context.collection, **fields})
        return context.services.assembler.call(request, reply_type)

    print(to_json(User(ask, context.request(v1.ForgetUserRequest).user_id).export()))


def _show_stored(reply: v1.PutFactResponse) -> None:
    say(
        one_line(
            f"Stored, in place of: {reply.superseded.text}" if reply.HasField("superseded") else "Stored."
        )
    )


def _show_facts(reply: v1.ListFactsResponse) -> None:
    for fact in reply.facts:
        source = f"from {fact.source_session_id}" + f" #{fact.source_sequence}" * bool(fact.source_sequence)
        notes = {
            minute_of(fact.create_time): True,
            "pinned": fact.pinned,
            source: fact.source_session_id,
            f"until {minute_of(fact.expire_time)}": fact.HasField("expire_time"),
            f"superseded {minute_of(fact.supersede_time)}": fact.HasField("supersede_time"),
        }
        say(one_line(f"{fact.key}  ({', '.join(note for note, holds in notes.items() if holds)})"), BOLD)
        say("\n".join(f"    {line}" for line in fact.text.splitlines()))
    if not reply.facts:
        remark("The user has no facts. `sheaf user put-fact` stores one.")
    say_next_page(reply.page.next_cursor)


def _show_forgotten(reply: v1.ForgetUserResponse) -> None:
    say(f"Forgot {counted(reply.deleted_sessions, 'session')} and {counted(reply.deleted_facts, 'fact')}.")
