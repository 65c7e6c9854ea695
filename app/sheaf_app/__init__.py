"""The `sheaf` command, folder sync and the HTTP and MCP gateways."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sheaf import Client

__all__ = ["open"]


def open(
    folder: str | os.PathLike[str] | None = None,
    *,
    data_dir: str | os.PathLike[str] | None = None,
    collection: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    watch: bool = False,
    convert: bool = True,
    embedding_model: str | None = None,
    rerank_model: str | None = None,
) -> Client:
    """A client over Sheaf inside this process, with `folder` synced into a collection of its own.

    With `watch`, it keeps syncing the folder until it is closed. Without `convert`, HTML, notebooks, mail and
    JSON are indexed as they are written. With a model, it waits up to ten seconds for vectors, and warns if some
    are still to come. Other settings come from `SHEAF_…` variables.
    """
    # Imported late, because the command starts through this package and must start quickly.
    from sheaf_app.embedded_client import EmbeddedClient
    from sheaf_app.settings import Settings

    settings = Settings.load(
        data_dir=None if data_dir is None else os.fspath(data_dir),
        collection=collection,
        embedding_model=embedding_model,
        rerank_model=rerank_model,
    )
    client = EmbeddedClient(settings, folder, include, exclude, convert=convert)
    try:
        client.sync(watch=watch)
    except BaseException:
        client.close()
        raise
    return client
