"""Running git so that the user's settings cannot change what it prints."""

import os
import re
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from impanel.domain.errors import InputError

_SETTINGS = (
    "color.ui=never",
    "core.quotePath=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
    "gc.auto=0",
    "core.useReplaceRefs=false",
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    # Replacements and grafts would show other commits and files than those that get pushed.
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_GRAFT_FILE": "/dev/null/none",
}
# A git hook inherits these for its own repository; they would redirect every other one too.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_DIFF_OPTS")


class GitError(InputError):
    """A git command failed. The message holds what git said."""


def author_environment(date: str, email: str = "impanel@localhost") -> dict[str, str]:
    """The variables that make impanel the author and the committer of a commit."""
    fields = {"NAME": "impanel", "EMAIL": email, "DATE": date}
    return {f"GIT_{role}_{key}": fields[key] for role in ("AUTHOR", "COMMITTER") for key in fields}


@dataclass(frozen=True)
class Repository:
    root: Path  # the top of the working tree, or a bare repository's own folder

    @classmethod
    def containing(cls, folder: Path) -> "Repository | None":
        """The repository whose working tree holds `folder`."""
        try:
            top = cls(folder).run("rev-parse", "--show-toplevel")
        except GitError as error:
            if "dubious ownership" in str(error):
                raise
            return None
        return cls(Path(os.fsdecode(top.removesuffix(b"\n"))))

    @classmethod
    def of_git_dir(cls, folder: Path) -> "Repository | None":
        """The repository around `folder`, found by its git folder, so it may be bare."""
        try:
            return cls(cls(folder).git_dir())
        except GitError as error:
            if "not a git repository" in str(error):
                return None
            raise

    def command(self, *args: str) -> list[str]:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return ["git", "-C", str(self.root), *settings, *args]

    @staticmethod
    def environment(extra: Mapping[str, str]) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING}
        return {**inherited, **_ENVIRONMENT, **extra}

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
        timeout: float | None = None,
    ) -> bytes:
        """Run git and return its output. Other packages call functions named for their purpose."""
        return self.complete(*args, stdin=stdin, env=env, ok=ok, timeout=timeout).stdout

    def complete(
        self,
        *args: str,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        ok: Collection[int] = (0,),
        timeout: float | None = None,
    ) -> subprocess.CompletedProcess[bytes]:
        """As `run`, for a caller that needs git's warnings or exit code."""
        try:
            done = subprocess.run(
                self.command(*args),
                input=stdin,
                capture_output=True,
                env=self.environment(env or {}),
                timeout=timeout,
            )
        except FileNotFoundError:
            raise GitError("git is not installed, or not on PATH") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} took longer than {timeout} s") from None
        if done.returncode not in ok:
            raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done

    def line(self, *args: str, ok: Collection[int] = (0,)) -> str:
        return self.run(*args, ok=ok).decode(errors="replace").strip()

    def find_commit(self, revision: str) -> str | None:
        """The full hash of a revision, which may be any text that a user typed."""
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        is_hash = re.fullmatch("[0-9a-f]{40}", revision)
        found = revision if is_hash else self.line(*verify, revision, ok=(0, 1, 128))
        if not found or found.startswith("^"):
            return None
        return self.line(*verify, f"{found}^{{commit}}", ok=(0, 1, 128)) or None

    def commit(self, revision: str) -> str:
        found = self.find_commit(revision)
        if found is None:
            raise GitError(f"{revision!r} is not a commit of the repository at {self.root}")
        return found

    def merge_base(self, one: str, other: str, *merged: str) -> str | None:
        """The merge base of `one` and `other`, as it will be once `other` has merged `merged`."""
        return self.line("merge-base", "--end-of-options", one, other, *merged, ok=(0, 1)) or None

    def git_dir(self) -> Path:
        return Path(os.fsdecode(self.run("rev-parse", "--absolute-git-dir").removesuffix(b"\n")))

    def git_path(self, name: str) -> Path:
        """Where git keeps a file such as `index`, also for a linked working tree."""
        path = self.run("rev-parse", "--git-path", name).removesuffix(b"\n")
        return self.root / os.fsdecode(path)

    def is_shallow(self) -> bool:
        return self.line("rev-parse", "--is-shallow-repository") == "true"
