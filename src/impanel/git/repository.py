"""Running git so that the user's settings cannot change what it prints."""

import os
import re
import subprocess
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import IO, TypedDict, Unpack

from impanel.domain.errors import InputError

_SETTINGS = (
    "color.ui=never",
    "core.quotePath=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    "log.showSignature=false",
    "diff.suppressBlankEmpty=false",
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


def _environment(extra: Mapping[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    return {**inherited, **_ENVIRONMENT, **extra}


class _RunOptions(TypedDict, total=False):
    stdin: bytes
    env: Mapping[str, str]
    ok: Collection[int]  # the exit codes that are no error
    timeout: float | None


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

    def run(self, *args: str, **options: Unpack[_RunOptions]) -> bytes:
        """Run git and return its output. Other packages call functions named for their purpose."""
        return self.complete(*args, **options).stdout

    def line(self, *args: str, **options: Unpack[_RunOptions]) -> str:
        """Run git and return its output as trimmed text."""
        return self.run(*args, **options).decode(errors="replace").strip()

    def rows(self, *args: str, **options: Unpack[_RunOptions]) -> list[bytes]:
        """Run a git command that has `-z`, and return the rows of its output."""
        return self.run(*args, **options).split(b"\0")[:-1]

    def complete(
        self, *args: str, **options: Unpack[_RunOptions]
    ) -> subprocess.CompletedProcess[bytes]:
        """As `run`, for a caller that needs git's warnings or exit code."""
        try:
            done = subprocess.run(
                self._command(args),
                input=options.get("stdin", b""),
                capture_output=True,
                env=_environment(options.get("env", {})),
                timeout=options.get("timeout"),
            )
        except FileNotFoundError:
            raise GitError("git is not installed, or not on PATH") from None
        except subprocess.TimeoutExpired:
            raise GitError(f"git {args[0]} took longer than {options['timeout']} s") from None
        if done.returncode not in options.get("ok", (0,)):
            raise GitError(f"git {args[0]}: {done.stderr.decode(errors='replace').strip()}")
        return done

    def start(
        self, *args: str, stdin: IO[bytes] | int, stderr: IO[bytes] | int, **env: str
    ) -> subprocess.Popen[bytes]:
        """Start git, for a caller that reads its output piece by piece."""
        return subprocess.Popen(
            self._command(args), stdin=stdin, stdout=PIPE, stderr=stderr, env=_environment(env)
        )

    def _command(self, args: Sequence[str]) -> list[str]:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        return ["git", "-C", str(self.root), *settings, *args]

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
