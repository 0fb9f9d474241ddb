"""Asking an OpenAI-compatible server which models it has, which costs nothing."""

import json
import re
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from impanel.config import is_loopback
from impanel.config.vendors import OLLAMA_ENDPOINT
from impanel.domain.calls import MAX_ANSWER_BYTES

_NOT_FOR_REVIEW = re.compile(r"embed|rerank|minilm|bge-|whisper|guard|-base\b|[:-]cloud$", re.I)
_FOR_CODE = re.compile(r"code|devstral", re.I)
_BILLIONS = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)b\b", re.I)
_USUAL_SIZE, _TOO_SLOW, _TOO_WEAK = 7, 40, 3  # billions of parameters


class NoModelList(Exception):
    """A server gave no list of models. The message completes "the server ..."."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(reason)
        self.status = status  # None if the server did not answer


@dataclass(frozen=True, slots=True)
class ModelListing:
    models: tuple[str, ...]
    takes_any_name: bool = False

    def serves(self, model: str) -> bool:
        return self.takes_any_name or not {model, f"{model}:latest"}.isdisjoint(self.models)

    def best_for_review(self) -> str | None:
        """Choose by name: coding models first, then the largest that a desktop runs in time.

        Ollama's cloud models are left out, since they send the code away.
        """

        def rank(model: str) -> tuple[bool, bool, float]:
            size = float(found[1]) if (found := _BILLIONS.search(model)) else _USUAL_SIZE
            fit = size if size <= _TOO_SLOW else -size
            return size >= _TOO_WEAK, bool(_FOR_CODE.search(model)), fit

        usable = [model for model in self.models if not _NOT_FOR_REVIEW.search(model)]
        return max(usable, key=rank, default=None)


def ollama_endpoint(env: Mapping[str, str]) -> str:
    """Ollama's URL, from OLLAMA_HOST: a URL, a host, a port after a colon, or a bind address."""
    given = env.get("OLLAMA_HOST", "").strip().strip("\"'").rstrip("/").removesuffix("/v1")
    if not given:
        return OLLAMA_ENDPOINT
    scheme, _, rest = given.rpartition("://")
    address, slash, path = rest.partition("/")
    if address.count(":") > 1 and "]" not in address:
        address = f"[{address}]"
    address = re.sub(r"^(0\.0\.0\.0|\[::\]|)(?=:|$)", "127.0.0.1", address, count=1)
    if not scheme and not re.search(r":\d+$", address):
        address += ":11434"
    return f"{scheme or 'http'}://{address}{slash}{path}/v1"


def list_models(
    endpoint: str, headers: Mapping[str, str] | None = None, *, query: str = "", seconds: float = 3
) -> ModelListing:
    try:
        data = _get(f"{endpoint.rstrip('/')}/models{query and '?'}{query}", headers or {}, seconds)
        rows = [row for row in data["data"] or [] if isinstance(row["id"], str)]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise NoModelList("answers with no list of models", 200) from None
    models = tuple(row["id"] for row in rows if row["id"].isprintable() and row["id"][:1] != "-")
    return ModelListing(models, any(row.get("owned_by") == "llamacpp" for row in rows))


def _get(url: str, headers: Mapping[str, str], seconds: float) -> Any:
    try:
        parts = urlsplit(url)
        port = parts.port or (443 if parts.scheme == "https" else 80)
        if local := is_loopback(url):  # most machines have no server: skip the slow import
            socket.create_connection((parts.hostname, port), seconds).close()
    except (OSError, ValueError):
        raise NoModelList("does not answer") from None
    import httpx2

    deadline, body = time.monotonic() + seconds, bytearray()
    try:
        with httpx2.stream(
            "GET", url, headers=headers, timeout=seconds, trust_env=not local
        ) as response:
            if response.status_code != 200:
                raise NoModelList(f"answers {response.status_code}", response.status_code)
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline or len(body) > MAX_ANSWER_BYTES:
                    raise NoModelList("does not finish its list of models")
    except (httpx2.HTTPError, httpx2.InvalidURL):
        raise NoModelList("does not answer") from None
    return json.loads(body)
