"""Converts between events and the messages of model providers, and loses nothing on the way."""

from sheaf.client.chat_formats.anthropic import to_anthropic
from sheaf.client.chat_formats.gemini import to_gemini
from sheaf.client.chat_formats.openai_chat import to_openai
from sheaf.client.chat_formats.openai_responses import to_responses
from sheaf.client.chat_formats.reader import events_from

__all__ = ["events_from", "to_anthropic", "to_gemini", "to_openai", "to_responses"]
