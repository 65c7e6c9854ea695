"""The fast paths give what the plain ones give."""

import json

from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st

from sheaf import v1
from sheaf.contract.json_form import json_form
from sheaf.text import analyzer
from sheaf.text.term_matcher import TermMatcher

WORDS = (
    "try tries dying skies lying probability probable feasibly happily generously hoping hopping agreed is as "
    "PodDisruption load_user_prefs C++ C# OPS-731 etc/app.ini café CAFE İstanbul книгами 동기화를 책 재고관리 図書館で "
    "猫 の ภาษาไทย น้ำ 🧭 ™ ｆｕｌｌ “quoted” a—b v1.2 "
    r"using possibility skiing 공책 e-mail email a\nb 12,500"
)
texts = st.lists(st.sampled_from([*WORDS.split(), " ", " ", "\n", ", ", "-", "。"]), max_size=12).map("".join)


@settings(max_examples=600)
@given(texts, st.lists(texts, max_size=3))
def test_a_matcher_sees_the_terms_that_the_analyzer_sees(query, searched):
    terms = list(dict.fromkeys(analyzer.terms(query) + analyzer.terms(" ".join(searched))[::2]))
    for text, found in zip(searched, TermMatcher(terms).find_in_each(searched), strict=True):
        assert {t for n, t in enumerate(terms) if found >> n & 1} == set(terms) & set(analyzer.terms(text))


def test_the_json_form_is_protobufs():
    event = v1.Event(sequence=2**40, metadata={"키": "\x00"}, create_time={"seconds": 5, "nanos": 1000})
    pressure = v1.Pressure(level=v1.PRESSURE_LEVEL_LOW, reasons=["A"], dropped_ranges=[{"first_sequence": 1}])
    for message in (
        v1.BuildPromptResponse(messages=[event], pressure=pressure, stats={"compression_ratio": 1.0}),
        v1.CollectContextResponse(batch={"has_more": False}, memory_packet={"confidence": 0.0}),
        v1.AppendEventsResponse(sequences=[1, 2]),
        v1.RetrieveRequest(sources=[v1.SOURCE_MEMORY]),
        v1.DocumentWrite(content=b"\xff"),
    ):
        expected = MessageToDict(message, preserving_proto_field_name=True)
        assert json_form(message) == json.dumps(expected, ensure_ascii=False, separators=(",", ":"))
