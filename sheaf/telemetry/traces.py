"""OpenTelemetry spans for served calls, joined across hops by the W3C `traceparent` header."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from sheaf.errors import missing_extra

_tracer: Any = None


def start(endpoint: str, service: str) -> Callable[[], None]:
    """Starts exporting spans. Returns a function that flushes them and stops."""
    global _tracer
    try:
        from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise missing_extra("--otlp-endpoint", "otel") from None
    provider = TracerProvider(resource=Resource.create({"service.name": service}), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint, timeout=2)))
    _tracer = provider.get_tracer("sheaf")
    return provider.shutdown


def open_span(name: str, headers: Mapping[str, Any], request_id: str) -> Any:
    """None unless tracing is on."""
    if _tracer is None:
        return None
    from opentelemetry import propagate, trace

    attributes = {"rpc.system": "grpc", "sheaf.request_id": request_id}
    return _tracer.start_span(name, propagate.extract(headers), trace.SpanKind.SERVER, attributes)


def onward_headers(span: Any) -> list[tuple[str, str]]:
    from opentelemetry import propagate, trace

    headers: dict[str, str] = {}
    propagate.inject(headers, trace.set_span_in_context(span))
    return list(headers.items())


def close_span(span: Any, code: int, reason: str) -> None:
    from opentelemetry import trace

    span.set_attribute("rpc.grpc.status_code", code)
    if code:
        span.set_status(trace.StatusCode.ERROR, reason)
    span.end()
