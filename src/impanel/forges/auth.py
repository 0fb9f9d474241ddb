"""Tokens: a person's or a job's, or a GitHub App's for one installation."""

import shutil
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from impanel.forges.http import Api, dig
from impanel.forges.model import ForgeError, ForgeKind, Server

_RENEW_SECONDS = 50 * 60  # an installation's token lasts an hour


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)

    def __post_init__(self) -> None:
        # The HTTP library's own complaint would repeat the token.
        if not (self.secret.isascii() and self.secret.isprintable()) or " " in self.secret:
            raise ForgeError("the forge's token holds a space or a character that no token has")

    def token(self) -> str:
        return self.secret


def find_token(server: Server, env: Mapping[str, str]) -> Token | None:
    """Only for a server that may be given one: `locate` decides that."""
    names = [server.kind.token_variable, *(["GH_TOKEN"] if server.kind is ForgeKind.GITHUB else [])]
    secret = next((env[name].strip() for name in names if env.get(name, "").strip()), "")
    if not secret and server.kind is ForgeKind.GITHUB:
        secret = _ask_gh(urlsplit(server.web).netloc, env)
    return Token(secret) if secret else None


def _ask_gh(host: str, env: Mapping[str, str]) -> str:
    program = shutil.which("gh", path=env.get("PATH", ""))
    if program is None:
        return ""
    try:
        done = subprocess.run(
            [program, "auth", "token", f"--hostname={host}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=env,
            timeout=20,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""


class AppInstallation:
    """A GitHub App's tokens for one installation, renewed in time. Threads may share it."""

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
