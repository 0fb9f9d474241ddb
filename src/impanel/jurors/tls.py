"""One TLS context for all of a process's HTTP clients: loading the certificates takes 25 ms."""

import os
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ssl import SSLContext


def tls_context() -> "SSLContext":
    return _cached_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@cache
def _cached_context(*_: str | None) -> "SSLContext":
    import httpx2

    return httpx2.create_ssl_context()
