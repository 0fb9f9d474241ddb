"""Which forge, repository and token a command means: from a URL, the git remote or CI.

A token goes only to its forge's public host, a git remote's host, or the one configured.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

from impanel.forges.auth import find_token
from impanel.forges.base import Forge
from impanel.forges.events import ci_event
from impanel.forges.gitea import Gitea
from impanel.forges.github import GitHub
from impanel.forges.gitlab import GitLab
from impanel.forges.http import Api, Credential, Pace, origin
from impanel.forges.model import ForgeError, ForgeKind, Server
from impanel.git import Repository
from impanel.git.remotes import remote_urls

_CLIENTS: dict[ForgeKind, type[Forge]] = {
    ForgeKind.GITHUB: GitHub,
    ForgeKind.GITLAB: GitLab,
    ForgeKind.GITEA: Gitea,
}
_GITHUB = Server.at(ForgeKind.GITHUB, "https://github.com")
_PUBLIC = (
    _GITHUB,
    Server.at(ForgeKind.GITLAB, "https://gitlab.com"),
    Server.at(ForgeKind.GITEA, "https://gitea.com"),
)
_NAME = re.compile(r"(?:(?!\.+/)[\w.+-]+/)+(?!\.+$)[\w.+-]+", re.ASCII)
_ITEM = re.compile(
    r"(?P<repository>(?:/[^/]+){2,}?)(?P<dash>/-)?"
    r"/(?P<noun>pull|pulls|merge_requests|issues|work_items)/(?P<number>\d{1,9})(?:[/.].*)?"
)
_NOUNS = {"pull": ForgeKind.GITHUB, "pulls": ForgeKind.GITEA, "merge_requests": ForgeKind.GITLAB}
_SCP = re.compile(r"(?:[^@/]+@)?(?P<host>[^:/]+):(?!//)(?P<path>.+)")


@dataclass(frozen=True)
class Address:
    """A repository's web address in two parts. An SSH remote tells only the host's name."""

    site: str
    path: str
    ssh: bool = False

    @classmethod
    def of(cls, url: str) -> "Address | None":
        if found := _SCP.fullmatch(url):
            url = f"ssh://{found['host']}/{found['path']}"
        scheme, host, _ = origin(url)
        if not host or scheme not in ("http", "https", "ssh", "git", "git+ssh"):
            return None
        parts = urlsplit(url)
        path = parts.path.strip("/").removesuffix(".git")
        if scheme.startswith("http"):
            return cls(f"{scheme}://{parts.netloc.rpartition('@')[2].lower()}", path)
        return cls(f"https://{host}", path, ssh=True)

    def on(self, server: Server) -> str | None:
        """The repository's name, if this address is one of that server's."""
        here, there = origin(self.site), origin(server.web)
        prefix = urlsplit(server.web).path.lstrip("/")
        if self.ssh:
            return self.path if here[1] in (there[1], f"ssh.{there[1]}") else None
        if here == there and (not prefix or self.path.startswith(f"{prefix}/")):
            return self.path.removeprefix(prefix).lstrip("/")
        return None


def connect(
    server: Server, repository: str, credential: Credential | None, *, pace: Pace | None = None
) -> Forge:
    """For a caller that knows all three, such as a fleet."""
    return _client(Api(server, credential, pace=pace), repository)


def server_for(kind: ForgeKind, env: Mapping[str, str]) -> Server:
    """The configured server of that kind, else its public one."""
    return next(server for server in (*_configured(env), *_PUBLIC) if server.kind is kind)


def is_repository_name(kind: ForgeKind, name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and (name.count("/") == 1 or kind is ForgeKind.GITLAB)


def locate(
    item: str | int | None,
    repo: str | None = None,
    *,
    checkout: Repository | None = None,
    env: Mapping[str, str] = os.environ,
    issue: bool = False,
) -> tuple[Forge, int]:
    """The forge and number for what `--pr` or `--issue` takes. None means the CI job's own."""
    word = str(ci_event(env).pull or "") if item is None else str(item).strip()
    if re.fullmatch(r"[#!]?[1-9][0-9]{0,8}", word):
        return find_forge(repo, checkout=checkout, env=env), int(word.lstrip("#!"))
    if item is None:
        raise ForgeError("no pull request is named: pass --pr with its number or address")
    noun, flag = ("an issue", "--issue") if issue else ("a pull request", "--pr")
    address = Address.of(word) if word.startswith(("http://", "https://")) else None
    found = _ITEM.fullmatch(f"/{address.path}") if address else None
    if address is None or found is None or (found["noun"] not in _NOUNS) != issue:
        raise ForgeError(f"{flag} takes the number or address of {noun}, not {word[:200]!r}")
    kind = ForgeKind.GITLAB if found["dash"] else _NOUNS.get(found["noun"])
    forge = _at(Address(address.site, found["repository"][1:]), kind, _remotes(checkout), env)
    return forge, int(found["number"])


def find_forge(
    repo: str | None = None,
    *,
    checkout: Repository | None = None,
    env: Mapping[str, str] = os.environ,
) -> Forge:
    """The forge for what `--repo` takes, else for the CI job's repository, else the remote's."""
    remotes, configured = _remotes(checkout), _configured(env)
    if repo and (address := Address.of(repo)):
        return _at(address, None, remotes, env)
    in_ci = ci_event(env)
    name = repo or in_ci.repository
    if name and in_ci.kind:
        return _signed_in(server_for(in_ci.kind, env), name, env)
    known = [it for it in remotes if any(it.on(server) for server in configured)]
    if name and configured and not known:
        return _signed_in(_with_token(configured, env), name, env)
    if remotes:
        return _at([*known, *remotes][0], None, remotes, env, name)
    if name:
        return _signed_in(_with_token(_PUBLIC, env), name, env)
    raise ForgeError(
        "no git remote here names a repository: pass --repo OWNER/NAME, or a whole address"
    )


def owner_of(
    checkout: Repository | None, *named: str | None, env: Mapping[str, str] = os.environ
) -> str | None:
    """Whose repository the work is in, in the order of `find_forge`. No server is asked.

    `named` are addresses, or what `--repo` takes.
    """
    name = next(filter(None, named), None) or ci_event(env).repository
    servers = _configured(env)
    if addresses := [*filter(None, [Address.of(name)])] if name else _remotes(checkout):
        known = (address.on(server) for address in addresses for server in servers)
        name = next(filter(None, known), addresses[0].path)
    return name.partition("/")[0] or None


def _at(
    address: Address,
    kind: ForgeKind | None,
    remotes: list[Address],
    env: Mapping[str, str],
    name: str | None = None,
) -> Forge:
    for server in (*_configured(env), *_PUBLIC):
        if path := address.on(server):
            return _signed_in(server, name or path, env)
    server, path = _unknown_server(address, kind)
    if any(remote.on(server) for remote in remotes):
        return _signed_in(server, name or path, env)
    variables = f"{server.kind.url_variable} to this server and {server.kind.token_variable}"
    advice = f"set {variables}; no token is sent to a host that only an address names"
    return _client(Api(server, None, how_to_sign_in=advice), name or path)


def _unknown_server(address: Address, kind: ForgeKind | None) -> tuple[Server, str]:
    """A server of its own. It is asked what it is without a token, lest it get another's."""
    steps = address.path.split("/")
    for each in [kind] if kind else [ForgeKind.GITEA, ForgeKind.GITLAB, ForgeKind.GITHUB]:
        cut = 0 if each is ForgeKind.GITLAB else max(0, len(steps) - 2)  # GitLab's groups nest
        server = Server.at(each, "/".join([address.site, *steps[:cut]]))
        if kind or _is(server):
            return server, "/".join(steps[cut:])
    raise ForgeError(
        f"{address.site} does not answer as GitHub, GitLab or Gitea; if it is one of them, "
        "set GITHUB_API_URL, GITLAB_URL or GITEA_URL to it"
    )


def _is(server: Server) -> bool:
    with closing(Api(server, None)) as api:
        return api.answers("/meta" if server.kind is ForgeKind.GITHUB else "/version") in (
            200,
            401,
            403,
        )


def _configured(env: Mapping[str, str]) -> list[Server]:
    def setting(*names: str) -> str:
        value = next((env[name].strip() for name in names if env.get(name, "").strip()), "")
        return (value if "://" in value or not value else f"https://{value}").rstrip("/")

    servers = []
    in_gitea = ci_event(env).kind is ForgeKind.GITEA  # its runners set GitHub's variables
    if (api := setting("GITHUB_API_URL")) and not in_gitea:
        web = api.removesuffix("/api/v3").replace("://api.", "://")
        servers.append(Server(ForgeKind.GITHUB, setting("GITHUB_SERVER_URL") or web, api))
        if web == api:  # not laid out as an Enterprise server, so it stands before github.com
            servers.append(Server(ForgeKind.GITHUB, _GITHUB.web, api))
    if web := setting("GITLAB_URL", "CI_SERVER_URL"):
        servers.append(Server.at(ForgeKind.GITLAB, web.removesuffix("/api/v4")))
    if web := setting("GITEA_URL", *(["GITHUB_SERVER_URL"] if in_gitea else [])):
        servers.append(Server.at(ForgeKind.GITEA, web.removesuffix("/api/v1")))
    return servers


def _remotes(checkout: Repository | None) -> list[Address]:
    urls = remote_urls(checkout).values() if checkout else ()
    return [address for address in map(Address.of, urls) if address]


def _with_token(servers: Iterable[Server], env: Mapping[str, str]) -> Server:
    return min(servers, key=lambda server: not env.get(server.kind.token_variable))


def _signed_in(server: Server, repository: str, env: Mapping[str, str]) -> Forge:
    return connect(server, repository, find_token(server, env))


def _client(api: Api, repository: str) -> Forge:
    if not is_repository_name(api.server.kind, repository):
        raise ForgeError(f"{repository[:200]!r} is not a repository's name, such as OWNER/NAME")
    return _CLIENTS[api.server.kind](api, repository)
