"""Signing in as a GitHub App."""

import threading
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from impanel.domain.errors import ConfigError
from impanel.domain.foreign import dig
from impanel.forges.http import Api, Token
from impanel.forges.model import ForgeError, Server

APP_ID, APP_KEY = "GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY"
_RENEW_SECONDS = 50 * 60  # an installation's token lasts an hour


def app_credentials(env: Mapping[str, str]) -> tuple[str, str] | None:
    """The configured app's id and private key. The key is given as text or as a file's path."""
    id, key = env.get(APP_ID, "").strip(), env.get(APP_KEY, "").strip()
    if not (id or key):
        return None
    if not (id and key):
        raise ConfigError(f"a GitHub App needs both {APP_ID} and {APP_KEY}")
    if "-----BEGIN" in key:
        return id, key.replace("\\n", "\n")  # as a file of variables holds it, on one line
    try:
        return id, Path(key).read_text("utf-8-sig", errors="replace")
    except OSError as error:  # its message would repeat what may be a key
        why = f"is neither a key in PEM form nor a file that can be read: {error.strerror}"
        raise ConfigError(f"{APP_KEY} {why}") from None


class AppInstallation:
    """A GitHub App's tokens for one installation, renewed before they expire. Thread-safe."""

    def __init__(self, server: Server, app_id: str, private_key: str, installation: int) -> None:
        self._server = server
        self._app_id = app_id
        self._private_key = private_key
        self._installation = int(installation)
        self._token, self._renew_at = "", 0.0
        self._lock = threading.Lock()

    def token(self) -> str:
        with self._lock:
            if time.time() >= self._renew_at:
                self._token, self._renew_at = self._mint(), time.time() + _RENEW_SECONDS
            return self._token

    def _mint(self) -> str:
        path = f"/app/installations/{self._installation}/access_tokens"
        with closing(Api(self._server, Token(self._signed_claim()))) as api:
            minted = dig(api.write("POST", path, "the app's own id and private key", {}), "token")
        if not minted:
            raise ForgeError(f"GitHub gave no token for installation {self._installation}")
        return str(minted)

    def _signed_claim(self) -> str:
        try:
            import jwt
        except ImportError:
            raise ForgeError("a GitHub App needs the extra `impanel[fleet]`") from None
        now = int(time.time())
        claim = {"iss": str(self._app_id), "iat": now - 60, "exp": now + 540}  # clocks drift
        try:
            return jwt.encode(claim, self._private_key, algorithm="RS256")
        except (ValueError, TypeError, jwt.PyJWTError):
            raise ForgeError("the GitHub App's private key is not an RSA key in PEM form") from None
