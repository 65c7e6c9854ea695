"""Every setting. Each is an option (`--data-dir`) and an environment variable (`SHEAF_DATA_DIR`).

A plain dataclass, because importing pydantic-settings or environs would slow the start of every command.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sheaf.errors import Reason, SheafError, quoted

if TYPE_CHECKING:
    from sheaf.rpc.tls import Tls

# Settings of `sheaf serve` that `sheaf mcp` takes too.
ALSO_FOR_MCP = (
    "host",
    "http_port",
    "http_hosts",
    "http_origins",
    "api_keys_file",
    "tls_client_ca",
    "insecure",
)


def _within(kind: Callable[[str], Any], least: int, most: int) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= (value := kind(text)) <= most:
            raise ValueError(text)
        return value

    number.__name__ = f"number ({least} to {most})"
    return number


def switch(text: str) -> bool:
    return ["0", "1", "false", "true", "no", "yes"].index(text.lower()) % 2 == 1


def level(text: str) -> str:
    return ("debug", "info", "warning", "error")[("debug", "info", "warning", "error").index(text.lower())]


def _groups(text: str) -> str:
    if not set(listed(text)) <= set(TOOL_GROUPS):
        raise ValueError(text)
    return text


TOOL_GROUPS = ("documents", "notes", "sessions", "users")
_groups.__name__ = f"list of groups ({', '.join(TOOL_GROUPS)})"
_PORT, _SECONDS = _within(int, 0, 65535), _within(float, 0, 86_400)


def _setting(default: Any, help: str, parse: Callable[[str], Any] = str, *, command: str = "") -> Any:
    """`command` is the one that takes it, if not all do."""
    # Secrets are among them, so none is shown when the settings are printed.
    return field(default=default, repr=False, metadata={"help": help, "parse": parse, "command": command})


def _serving(default: Any, help: str, parse: Callable[[str], Any] = str) -> Any:
    return _setting(default, help, parse, command="serve")


@dataclass(frozen=True)
class Settings:
    collection: str = _setting("", "the collection (default: default)")
    data_dir: str = _setting("", "where the store and the index live (default: the user's data directory)")
    assembler: str = _setting("", "the address of a running assembler")
    indexer: str = _setting("", "the address of a running indexer")
    api_key: str = _setting("", "the key to send to those services")
    redis_url: str = _setting("", "keep the cache in this Redis (default: in the process)")
    database_url: str = _setting(
        "", "keep the store in this PostgreSQL (default: SQLite in the data directory)"
    )
    opensearch_url: str = _setting(
        "", "keep the index in this OpenSearch (default: Whoosh in the data directory)"
    )
    opensearch_ca: str = _setting("", "the PEM file of the authority that signed OpenSearch's certificate")
    opensearch_shards: int | None = _setting(
        None, "shards of a new OpenSearch index (default: as the last, or 1)", _within(int, 1, 1024)
    )
    opensearch_replicas: int | None = _setting(
        None, "replicas of a new OpenSearch index (default: as the last, or 1)", _within(int, 0, 32)
    )
    embedding_model: str = _setting(
        "",
        "find by meaning too: english, multilingual, a Hugging Face name, a folder or none; the store remembers it",
    )
    embedding_url: str = _setting(
        "", "get that model's vectors from this server with OpenAI's embeddings route"
    )
    rerank_model: str = _setting(
        "",
        "reorder the best passages: english, multilingual, a Hugging Face name, a folder or none (default)",
    )
    rerank_url: str = _setting("", "get that model's scores from this server with a rerank route")
    model_key: str = _setting("", "the key to send to those two servers")
    signing_keys: str = _setting("", "secrets for tokens, with commas between: the first signs, any verifies")
    tls: bool = _setting(False, "connect with TLS; implied by --tls-ca and --tls-cert", switch)
    tls_ca: str = _setting("", "the PEM file of the authority that signed the server's certificate")
    tls_cert: str = _setting("", "this process's certificate, as a server and as a client")
    tls_key: str = _setting("", "that certificate's private key")
    tls_server_name: str = _setting(
        "", "the name to expect in the server's certificate (default: its address)"
    )

    host: str = _serving("127.0.0.1", "the address to listen on")
    assembler_port: int = _serving(7460, "the assembler's port; 0 picks a free one", _PORT)
    indexer_port: int = _serving(7461, "the indexer's port; 0 picks a free one", _PORT)
    http_port: int | None = _serving(None, "offer HTTP on this port", _PORT)
    http_hosts: str = _serving("", "further names that HTTP's Host may have, with commas between")
    http_origins: str = _serving("", "web pages that may call over HTTP, with commas between")
    metrics_port: int | None = _serving(None, "offer Prometheus metrics on this port", _PORT)
    health_port: int | None = _serving(None, "offer gRPC health alone, without TLS, on this port", _PORT)
    api_keys_file: str = _serving("", "require one of the keys in this YAML or JSON file")
    service_key: str = _serving("", "the assembler's key at the indexer; with commas, the first is sent")
    tls_client_ca: str = _serving("", "require client certificates signed by this authority")
    insecure: bool = _serving(False, "listen beyond loopback without keys or mutual TLS", switch)
    workers: int = _serving(1, "assembler processes; 0 starts one for each core", _within(int, 0, 256))
    max_calls: int = _serving(64, "calls that a process holds before it sheds more", _within(int, 1, 4096))
    max_connection_age: int = _serving(
        0, "seconds until a client must reconnect; 0 is never", _within(int, 0, 86_400)
    )
    drain_delay: float = _serving(
        0, "seconds from turning not ready to refusing new calls, on SIGTERM", _SECONDS
    )
    drain_timeout: float = _serving(20, "seconds that calls in hand then get to end", _SECONDS)
    log_level: str = _serving("info", "debug, info, warning or error; info logs every call", level)
    otlp_endpoint: str = _serving("", "send OpenTelemetry traces to this gRPC endpoint")

    tools: str = _setting(
        "",
        "the groups of tools to offer, with commas between: documents, notes, sessions, users (default: all)",
        _groups,
        command="mcp",
    )

    @classmethod
    def load(cls, **given: Any) -> Settings:
        """What is not given, or is None, comes from the environment."""
        values = {name: value for name, value in given.items() if value is not None}
        for setting in fields(cls):
            text = os.environ.get(variable_of(setting))
            # Kubernetes sets such a variable for each Service, as SHEAF_INDEXER_PORT=tcp://10.0.0.1:7461.
            if text and setting.name not in values and not (setting.name.endswith("_port") and "://" in text):
                values[setting.name] = _parsed(setting, text)
        return cls(**values)

    @property
    def data_path(self) -> Path:
        if self.data_dir:
            return Path(self.data_dir).expanduser().absolute()
        import platformdirs

        return platformdirs.user_data_path("sheaf")

    @property
    def names_a_model(self) -> bool:
        return bool(self.embedding_model or self.embedding_url or self.rerank_model or self.rerank_url)

    @property
    def tls_files(self) -> Tls | None:
        if not (self.tls or self.tls_ca or self.tls_cert or self.tls_key or self.tls_client_ca):
            return None
        from sheaf.rpc.tls import Tls

        return Tls(self.tls_cert, self.tls_key, self.tls_ca, self.tls_client_ca, self.tls_server_name)


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def variable_of(setting: Field[Any]) -> str:
    return f"SHEAF_{setting.name.upper()}"


def _parsed(setting: Field[Any], text: str) -> Any:
    parse = setting.metadata["parse"]
    try:
        return parse(text)
    except ValueError:
        problem = f"{variable_of(setting)} is {quoted(text)}, which is no {parse.__name__}"
        raise SheafError(Reason.INVALID_ARGUMENT, f"{problem}; it sets: {setting.metadata['help']}") from None
