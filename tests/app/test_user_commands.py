"""`sheaf user …`, as a user runs it."""

import json


def test_an_export_holds_all_of_one_user_and_nothing_once_they_are_forgotten(command, tmp_path):
    long, file = "수달 " * 60_000, tmp_path / "chat.json"
    file.write_text(json.dumps([{"role": "user", "content": text} for text in [long, *map(str, range(120))]]))
    command.run("session", "import", "trip", file, "--user-id", "ana")
    command.run("session", "append", "his", "Not hers.", "--user-id", "bo")
    command.run(
        "user", "put-fact", "ana", "city", "Berlin", "--source-session-id", "trip", "--source-sequence", 2
    )
    assert "in place of: Berlin" in command.run("user", "put-fact", "ana", "city", "Lis\x1bbon").stdout
    assert "\x1b" not in command.run("user", "facts", "ana").stdout
    assert command.run("session", "forget", "trip", "3,4").stdout == "Forgot 2 events and 0 facts.\n"

    (held,) = command.json("user", "export", "ana")
    assert [fact["text"] for fact in held["facts"]] == ["Lis\x1bbon", "Berlin"]
    (session,) = held["sessions"]
    assert [each.get("content") for each in session["events"]] == [
        long,
        "0",
        None,
        None,
        *map(str, range(3, 120)),
    ]
    assert session["summaries"]

    assert command.run("user", "forget", "ana").stdout == "Forgot 1 session and 2 facts.\n"
    assert "121 events forgotten" in command.run("session", "import", "trip", file, "--user-id", "ana").stderr
    assert command.json("user", "export", "ana") == [{"user_id": "ana", "facts": [], "sessions": []}]
    assert "user_id is empty" in command.run("user", "export", status=1).stderr
