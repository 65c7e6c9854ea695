"""Writes messages in a model's markup, so that no text can pass for a role or a control token."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from sheaf import v1
from sheaf.contract.blocks import carried_text
from sheaf.contract.events import LANES
from sheaf.text.strings import with_backslashes
from sheaf_assembler.evidence.citations import UNSEEN

_UNSAFE_IN_A_NAME = re.compile(r"[^\w .'@-]")
# Every `<|…|>` is a control token to some model. Plain text has none, so there only those that switch roles count.
_ANY_CONTROL_TOKEN = re.compile(r"<(?=[|｜])")
_ROLE_CONTROL_TOKEN = re.compile(
    r"<(?=\|(?:im_\w+|\w+_header_id|eo[tm]_id|begin_of_text|start|end|message)\|>)"
)
_KOREAN_ROLES = {"system": "명령어", "user": "질문", "assistant": "답변", "tool": "도구"}
_ROLE_WORDS = "|".join([*LANES, "human", "developer", "function", "ai"])
_PLAIN_HEADER = regex.compile(
    rf"{UNSEEN}(?i:{_ROLE_WORDS}){UNSEEN}(?:\([^\n\r]{{0,200}}?\){UNSEEN})?[:：]", regex.V1
)
_POLYGLOT_HEADER = regex.compile(rf"{UNSEEN}###[^\n\r:：]{{0,100}}+[:：]", regex.V1)


def safe_name(name: str) -> str:
    return name and _UNSAFE_IN_A_NAME.sub("_", name[:64]).strip()


def text_of(message: v1.Event) -> str:
    if not (message.tool_calls or message.raw_json or message.provider_json):
        return message.content
    calls = [
        f"[call {safe_name(call.id)}] {safe_name(call.name)}({call.arguments})" for call in message.tool_calls
    ]
    return "\n".join(filter(None, [message.content, carried_text(message), *calls]))


@dataclass(frozen=True, slots=True)
class Template:
    # From a role, a name and escaped text.
    _write: Callable[[str, str, str], str]
    _control_token: re.Pattern[str]
    _header: regex.Pattern[str] | None = None
    opening: str = ""
    # Hands the turn to the model.
    cue: str = ""

    def escaped(self, text: str) -> str:
        text = self._control_token.sub(r"<\\", text) if "<" in text else text
        if self._header and (":" in text or "：" in text):
            return with_backslashes(text, self._header.match)
        return text

    def block(self, message: v1.Event) -> str:
        name = safe_name(message.tool_call_id if message.role == "tool" else message.name)
        return self._write(message.role, name, self.escaped(text_of(message)))

    def prompt(self, messages: Sequence[v1.Event]) -> str:
        if not messages:
            return ""
        return (
            self.opening + "".join(map(self.block, messages)) + self.cue * (messages[-1].role != "assistant")
        )


def _named(name: str) -> str:
    return f" ({name})" if name else ""


def _speaking(name: str, text: str) -> str:
    return f"({name}) {text}" if name else text


PLAIN = Template(
    lambda role, name, text: f"{role}{_named(name)}: {text}\n\n", _ROLE_CONTROL_TOKEN, _PLAIN_HEADER
)
TEMPLATES = {
    v1.TEMPLATE_UNSPECIFIED: PLAIN,
    v1.TEMPLATE_PLAIN: PLAIN,
    v1.TEMPLATE_CHATML: Template(
        lambda role, name, text: f"<|im_start|>{role}\n{_speaking(name, text)}<|im_end|>\n",
        _ANY_CONTROL_TOKEN,
        cue="<|im_start|>assistant\n",
    ),
    v1.TEMPLATE_LLAMA: Template(
        lambda role, name, text: (
            f"<|start_header_id|>{'ipython' if role == 'tool' else role}<|end_header_id|>\n\n"
            f"{_speaking(name, text)}<|eot_id|>"
        ),
        _ANY_CONTROL_TOKEN,
        opening="<|begin_of_text|>",
        cue="<|start_header_id|>assistant<|end_header_id|>\n\n",
    ),
    v1.TEMPLATE_POLYGLOT: Template(
        lambda role, name, text: f"### {_KOREAN_ROLES[role]}: {_speaking(name, text)}\n\n",
        _ANY_CONTROL_TOKEN,
        _POLYGLOT_HEADER,
        cue="### 답변:",
    ),
}
