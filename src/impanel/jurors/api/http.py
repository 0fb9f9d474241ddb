"""The HTTP client under every SDK. It alone holds the key, and it bounds what comes back."""

import ssl
from typing import Any

import httpx2

from impanel.config import is_loopback
from impanel.domain.calls import MAX_ANSWER_BYTES, CallFailure
from impanel.jurors.api.target import Target
from impanel.jurors.tls import tls_context

NO_KEY = "unused"  # given to an SDK, so that it looks for none in the environment
# An SDK adds headers from the environment, which were not meant for every server.
_PLAIN_HEADERS = ("host", "accept", "content-type", "content-length", "user-agent")
# The caller times the whole call. This only tells a dead host from a slow model.
_TIMEOUT = httpx2.Timeout(None, connect=30)
_LIMITS = httpx2.Limits(max_connections=None)


class Client(httpx2.AsyncClient):
    def __init__(self, target: Target) -> None:
        try:
            direct = _direct_transport(target.url)
            verify = True if direct else tls_context()  # a transport brings its own
            super().__init__(transport=direct, verify=verify, timeout=_TIMEOUT, limits=_LIMITS)
        except (OSError, ValueError, ImportError, httpx2.InvalidURL) as error:
            raise CallFailure(  # not quoted, since a proxy's URL can hold a password
                f"no connection can be set up ({type(error).__name__}); "
                "check HTTPS_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE"
            ) from None
        self._target = target

    async def send(self, request: httpx2.Request, **_: Any) -> httpx2.Response:
        target = self._target
        wanted = (*_PLAIN_HEADERS, *target.provider.sdk_headers)
        kept = {name: value for name, value in request.headers.items() if name in wanted}
        request.headers = httpx2.Headers({**kept, "accept-encoding": "identity", **target.headers})
        request.url = request.url.copy_merge_params(target.query)
        request.extensions["timeout"] = _TIMEOUT.as_dict()
        response = await super().send(request, stream=True, follow_redirects=False)
        try:
            if response.is_redirect:
                raise CallFailure(
                    f"{target.host} redirects to {response.headers.get('location', 'nowhere')}, "
                    "and a redirect is never followed; set `endpoint` to the final address"
                )
            body = await self._read(response)
        finally:
            await response.aclose()
        response.headers.pop("content-encoding", None)
        return httpx2.Response(
            response.status_code, headers=response.headers, content=body, request=request
        )

    async def _read(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_ANSWER_BYTES:
                limit = f"{MAX_ANSWER_BYTES / 1e6:g} MB"
                raise CallFailure(f"{self._target.host} sent more than the limit of {limit}")
        return bytes(body)


def _direct_transport(url: str) -> httpx2.AsyncHTTPTransport | None:
    """A transport that bypasses any proxy, or None if `url` is not on loopback."""
    if not is_loopback(url):
        return None
    # Loading the certificates takes longer than several calls, and plain HTTP needs none.
    verify = tls_context() if url.startswith("https:") else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return httpx2.AsyncHTTPTransport(verify=verify, limits=_LIMITS)
