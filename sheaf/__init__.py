"""Sheaf: verbatim, cited evidence for AI agents, inside a budget that is never exceeded."""

from sheaf.client.asynchronous import AsyncClient, AsyncSession
from sheaf.client.blocking import Client
from sheaf.client.session import Session
from sheaf.errors import SheafError

__all__ = ["AsyncClient", "AsyncSession", "Client", "Session", "SheafError"]
