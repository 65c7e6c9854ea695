"""The keyword arguments of the client's calls. Each is the request field of its name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Literal, TypeAlias, TypedDict

from sheaf import v1

Source: TypeAlias = Literal["documents", "sessions", "memory", "facts"] | int
Retrieval: TypeAlias = Literal["words", "hybrid", "reranked"] | int
SummaryMethod: TypeAlias = Literal["simple", "smart", "extractive"] | int


class Connection(TypedDict, total=False):
    # Default: port 7461 of the assembler's host.
    indexer: str
    collection: str
    api_key: str
    tls: bool
    tls_ca: str
    tls_cert: str
    tls_key: str
    tls_server_name: str
    # Seconds for each call, or each batch of a walk. Default: no limit.
    timeout: float


class FilterFields(TypedDict, total=False):
    path_prefix: str
    paths: Sequence[str]
    tags: Sequence[str]
    any_tags: Sequence[str]
    fields: Mapping[str, str]
    modified_after: date | str
    modified_before: date | str


class Filtered(TypedDict, total=False):
    filter: FilterFields | v1.Filter


class Paged(TypedDict, total=False):
    max_chars: int
    cursor: str


class Listed(Paged, total=False):
    page_size: int


class Find(Filtered, total=False):
    limit: int
    retrieval: Retrieval


class Collect(Filtered, total=False):
    scope: Literal["topic", "all"] | int
    order: Literal["relevance", "path"] | int
    max_docs: int
    max_chars_per_doc: int
    max_output_chars: int
    max_tokens: int
    tokenizer: str
    compression_mode: Literal["aggressive", "balanced", "none"] | int
    format: Literal["structured", "prompt"] | int
    memory_mode: Literal["response_only", "vault_note", "both"] | int
    memory_path: str
    quiet: bool
    max_batches: int
    continuation_token: str
    reserved_chars: int
    history: Sequence[str]
    min_confidence: float
    retrieval: Retrieval


class LoadMemory(TypedDict, total=False):
    max_output_chars: int
    quiet: bool
    include_note: bool


class Read(Paged, total=False):
    start_line: int
    end_line: int
    start_offset: int
    original: bool


class Search(Filtered, Paged, total=False):
    max_results: int


class Status(Filtered, Listed, total=False):
    view: Literal["summary", "documents", "warnings", "collections"] | int


class Validate(Filtered, Listed, total=False):
    view: Literal["issues", "summary", "warnings"] | int


class Retrieve(TypedDict, total=False):
    sources: Sequence[Source]
    limit: int
    history: Sequence[str]
    retrieval: Retrieval
    user_id: str
    after: date | str
    before: date | str


class Sessions(Listed, total=False):
    user_id: str


class PutFact(TypedDict, total=False):
    pinned: bool
    expire_time: date | str
    source_session_id: str
    source_sequence: int


class Facts(Listed, total=False):
    include_history: bool


class EventFields(TypedDict, total=False):
    event_id: str
    name: str
    wake_id: str
    create_time: date | str
    metadata: Mapping[str, str]
    raw_json: str
    provider_json: str


class Events(Listed, total=False):
    after_sequence: int
    before_sequence: int
    around_sequence: int
    roles: Sequence[str]
    wake_id: str


class ReadEvent(Paged, total=False):
    as_json: bool
    start_offset: int


class Settings(TypedDict, total=False):
    max_tokens: int
    summary_method: SummaryMethod
    max_turns: int
    enable_summarization: bool
    summary_threshold: float
    max_summary_tokens: int
    layout: Literal["recall", "stable"] | int
    picture_tokens: int


class View(Settings, total=False):
    tokenizer: str
    query: str
    sources: Sequence[Source]
    template: Literal["plain", "chatml", "llama", "polyglot"] | int
    retrieval: Retrieval
