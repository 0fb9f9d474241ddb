"""A worker's way into each forge. Hosts and tokens come from its environment, never an event."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from impanel.domain.errors import ConfigError
from impanel.fleet.messages import PullRef
from impanel.forges import AppInstallation, Credential, Forge, ForgeKind, Pace, connect
from impanel.forges.auth import find_token
from impanel.forges.location import server_for

_APP_ID, _APP_KEY = "GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY"


class Access:
    """Threads may share it."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._servers = {kind: server_for(kind, env) for kind in ForgeKind}
        no_programs = {**env, "PATH": ""}  # a fleet does not borrow the sign-in of `gh`
        self._tokens = {kind: find_token(self._servers[kind], no_programs) for kind in ForgeKind}
        self._app = _github_app(env)
        self._installations: dict[int, AppInstallation] = {}
        self._paces: defaultdict[Credential, Pace] = defaultdict(Pace)
        self._logins: dict[Credential, str] = {}
        if self._tokens[ForgeKind.GITEA] and not env.get("GITEA_URL", "").strip():
            raise ConfigError(
                "GITEA_TOKEN needs GITEA_URL, the address of the server that it is for"
            )
        if not self.hosts:
            raise ConfigError(
                f"a worker needs a way into a forge: set GITHUB_TOKEN, {_APP_ID} with {_APP_KEY}, "
                "GITLAB_TOKEN or GITEA_TOKEN"
            )

    @property
    def hosts(self) -> list[str]:
        """Those to which a token may be sent."""
        return [
            server.api
            for kind, server in self._servers.items()
            if self._tokens[kind] or (kind is ForgeKind.GITHUB and self._app)
        ]

    def forge(self, pull: PullRef) -> Forge:
        credential = self._credential(pull)
        pace = self._paces[credential] if pull.kind is ForgeKind.GITHUB else None
        forge = connect(self._servers[pull.kind], pull.repository, credential, pace=pace)
        forge.me = self._logins[credential] = self._logins.get(credential) or forge.me
        return forge

    def _credential(self, pull: PullRef) -> Credential:
        if pull.kind is ForgeKind.GITHUB and self._app and pull.installation:
            new = AppInstallation(self._servers[ForgeKind.GITHUB], *self._app, pull.installation)
            return self._installations.setdefault(pull.installation, new)
        if token := self._tokens[pull.kind]:
            return token
        raise ConfigError(
            f"an event came from {pull.kind}, but {pull.kind.token_variable} is unset"
        )


def _github_app(env: Mapping[str, str]) -> tuple[str, str] | None:
    """Its id and its private key, which is given as text or as the path of a file."""
    id, key = env.get(_APP_ID, "").strip(), env.get(_APP_KEY, "").strip()
    if not (id or key):
        return None
    if not (id and key):
        raise ConfigError(f"a GitHub App needs both {_APP_ID} and {_APP_KEY}")
    if "-----BEGIN" in key:
        return id, key.replace("\\n", "\n")  # as a file of variables holds it, on one line
    try:
        return id, Path(key).read_text("utf-8-sig", errors="replace")
    except OSError as error:  # its message would repeat what may be a key
        why = f"is neither a key in PEM form nor a file that can be read: {error.strerror}"
        raise ConfigError(f"{_APP_KEY} {why}") from None
