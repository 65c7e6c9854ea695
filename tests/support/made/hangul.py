"""HWP and HWPX files, from the same parts: a string is a paragraph, a list of rows a table, a pair a control."""

import struct
import zlib

from tests.support.made.containers import ole, zipped

_CONTROLS = {"header": b"daeh", "footNote": b"  nf"}


def hwp(*parts, flags=1) -> bytes:
    header = b"HWP Document File".ljust(32, b"\0") + struct.pack("<II", 0x05000300, flags)
    body = zlib.compress(b"".join(_records(part, 0) for part in parts), wbits=-15)
    return ole({"FileHeader": header.ljust(256, b"\0"), "BodyText": {"Section0": body}})


def _record(tag, level, data=b""):
    return struct.pack("<I", tag | level << 10 | len(data) << 20) + data


def _records(part, level):
    # A control stands in its paragraph's text as eight units, whose data would read as Chinese.
    text = part.replace("\t", "\t捤獥汤捯捤獥\t") if isinstance(part, str) else "\x0b捤獥汤捯捤獥\x0b"
    records = _record(66, level) + _record(67, level + 1, f"{text}\r".encode("utf-16-le"))
    if isinstance(part, tuple):
        records += (
            _record(71, level + 1, _CONTROLS[part[0]]) + _record(72, level + 2) + _records(part[1], level + 2)
        )
    elif isinstance(part, list):
        records += _record(71, level + 1, b" lbt") + _record(77, level + 2)
        for row, cells in enumerate(part):
            for column, cell in enumerate(cells):
                records += _record(72, level + 2, struct.pack("<H6x4H", 1, column, row, 1, 1))
                records += _records(cell, level + 2)
    return records


def hwpx(*parts, manifest="<manifest/>") -> bytes:
    def section(some):
        return (
            f'<sec xmlns:hp="http://www.hancom.co.kr/hwpml/2011/paragraph">{"".join(map(_xml, some))}</sec>'
        )

    # The tenth section sorts before the second as text.
    sections = {"Contents/section10.xml": section(parts[1:]), "Contents/section2.xml": section(parts[:1])}
    return zipped({"mimetype": "application/hwp+zip", "META-INF/manifest.xml": manifest, **sections})


def _xml(part):
    if isinstance(part, str):
        inner = "<hp:t>" + part.replace("\t", "<hp:tab/>") + "</hp:t>"
    elif isinstance(part, tuple):
        inner = f"<hp:ctrl><hp:{part[0]}><hp:subList>{_xml(part[1])}</hp:subList></hp:{part[0]}></hp:ctrl>"
    else:
        rows = (
            "".join(_cell(cell, row, column) for column, cell in enumerate(cells))
            for row, cells in enumerate(part)
        )
        inner = "<hp:tbl>" + "".join(f"<hp:tr>{row}</hp:tr>" for row in rows) + "</hp:tbl>"
    return f"<hp:p><hp:run>{inner}</hp:run></hp:p>"


def _cell(text, row, column):
    place = f'<hp:cellAddr colAddr="{column}" rowAddr="{row}"/><hp:cellSpan colSpan="1" rowSpan="1"/>'
    return f"<hp:tc><hp:subList>{_xml(text)}</hp:subList>{place}</hp:tc>"
