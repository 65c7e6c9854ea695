"""ZIP and OLE files."""

import struct
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

_SECTOR, _END, _FREE = 512, 0xFFFFFFFE, 0xFFFFFFFF


def zipped(members: dict[str, str | bytes]) -> bytes:
    file = BytesIO()
    with ZipFile(file, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def unzipped(content: bytes) -> dict[str, bytes]:
    with ZipFile(BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def ole(tree: dict) -> bytes:
    """From names to bytes, or to further trees. Each stream must be under 4 KiB, and so is in the mini stream."""
    entries, mini, mini_table = [], bytearray(), []

    def add(name, content, kind):
        entry = {"name": name, "kind": kind, "right": _FREE, "child": _FREE, "start": _END, "size": 0}
        entries.append(entry)
        if kind == 2 and content:
            count = -(-len(content) // 64)
            entry |= {"start": len(mini_table), "size": len(content)}
            mini_table.extend([*range(len(mini_table) + 1, len(mini_table) + count), _END])
            mini.extend(content.ljust(64 * count, b"\0"))
        holder, link = entry, "child"
        for inner, value in content.items() if kind != 2 else ():
            holder[link] = len(entries)
            holder, link = add(inner, value, 1 if isinstance(value, dict) else 2), "right"
        return entry

    root, table, sectors = add("Root Entry", tree, 5), [0xFFFFFFFD], bytearray()

    def store(data):
        start, count = len(table), -(-len(data) // _SECTOR)
        table.extend([*range(start + 1, start + count), _END])
        sectors.extend(bytes(data).ljust(_SECTOR * count, b"\0"))
        return start, count

    root |= {"start": store(mini)[0], "size": len(mini)}
    mini_place = store(struct.pack(f"<{len(mini_table)}I", *mini_table))
    directory, _ = store(b"".join(map(_directory_entry, entries)))
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16) + struct.pack("<5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<10I", 0, 1, directory, 0, 4096, *mini_place, _END, 0, 0)
    allocation = struct.pack(f"<{len(table)}I", *table)
    return header.ljust(_SECTOR, b"\xff") + allocation.ljust(_SECTOR, b"\xff") + sectors


def _directory_entry(entry):
    name = entry["name"].encode("utf-16-le")
    links = (entry["kind"], 1, _FREE, entry["right"], entry["child"])
    return struct.pack("<64sHBB3I36xIQ", name, len(name) + 2, *links, entry["start"], entry["size"])
