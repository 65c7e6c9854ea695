"""Records what the Sheaf on the path offers and stores. scripts/record-release.sh runs it on a release's code."""

import json
import lzma
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import sheaf_app
from tests.release.surface import surface

# Detectors disagree on it.
LEGACY = "Toplantı yarın öğleden sonra başlıyor, lütfen geç kalmayın.".encode("cp1254")
# It is deleted after a note has quoted it.
SECRET = "zanzibarquux"
DOCUMENTS = {
    "plan.md": "---\ntags: [clay]\nkind: plan\n---\n# Kiln\n\nFire the kiln on Friday. See [[회의]]. #2024-01-05\n",
    "회의.md": "창고 정리를 이번 주 금요일까지 끝낸다.\n",
    "legacy.txt": LEGACY,
    "secret.md": f"The kiln room's code is {SECRET}.\n",
    **{f"log/{n}.md": f"# Firing {n}\n\nThe kiln reached cone {n}.\n" for n in range(6)},
}
# Too long for a token to carry.
LONG_TOPIC = "kiln " + " ".join(f"word{n}" for n in range(200))


def _fill(data_dir):
    with sheaf_app.open(data_dir=data_dir, collection="other") as other:
        other.write({"a.md": "An otter."})
    with sheaf_app.open(data_dir=data_dir) as sheaf:
        sheaf.write(DOCUMENTS)
        list(sheaf.collect("kiln", memory_mode="vault_note"))
        note = sheaf.load_memory(include_note=True, max_output_chars=50_000).note
        sheaf.delete("secret.md")
        chat = sheaf.session("chat")
        for n in range(8):
            chat.add_user(f"We ordered {n} sacks of stoneware clay for the spring firing.", event_id=f"u{n}")
            chat.add_assistant("Noted.")
        chat.compact()
        walks = {
            "by path": {"scope": "all"},
            "by relevance": {"topic": "kiln"},
            "long": {"topic": LONG_TOPIC, "order": "path"},
        }
        first = {name: next(sheaf.collect(max_docs=2, **fields)) for name, fields in walks.items()}
        return note, {
            "walks": {
                name: {
                    "token": batch.batch.continuation_token,
                    "seen": [document.path for document in batch.documents],
                    "total": batch.batch.matched_total,
                }
                for name, batch in first.items()
            },
            "search": sheaf.search("cone", max_results=2).page.next_cursor,
            "documents": sheaf.status(view="documents", page_size=2).page.next_cursor,
            "collections": sheaf.status(view="collections", page_size=1).page.next_cursor,
            "events": chat.events(page_size=15).page.next_cursor,
            "legacy": sheaf.read("legacy.txt").content,
        }


def main(target):
    (target / "surface.txt").write_text("".join(f"{line}\n" for line in sorted(surface())))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, Path(__file__).with_name("program.py")], cwd=folder, check=True)
        data_dir, backup = Path(folder, "stored"), Path(folder, "backup")
        note, replies = _fill(data_dir)
        subprocess.run(
            [sys.executable, "-Pm", "sheaf_app", "backup", backup, "--data-dir", data_dir], check=True
        )
        (target / "backup.xz").write_bytes(lzma.compress(backup.read_bytes()))
        shutil.make_archive(target / "data", "xztar", data_dir)
    (target / "note.md").write_text(note)
    (target / "replies.json").write_text(json.dumps(replies, indent=1, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
