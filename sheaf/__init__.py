"""Sheaf: verbatim, cited evidence for AI agents, inside a budget that is never exceeded."""

from sheaf.client.asynchronous import AsyncClient, AsyncSession, AsyncUser
from sheaf.client.blocking import Client
from sheaf.client.session import Session
from sheaf.client.user import User
from sheaf.errors import SheafError

__all__ = ["AsyncClient", "AsyncSession", "AsyncUser", "Client", "Session", "SheafError", "User"]
