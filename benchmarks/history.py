"""How often do the analysers raise a false alarm on a repository's real history?

Runs the installed command on commits of the first-parent line, so a merge stands for its whole
pull request. The settings are those of a run with no key: the built-in analysers alone, with
chunking. Fails if a review crashes or is incomplete, or if its coverage differs from the files that
git lists. Prints every finding, to be read and judged.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from impanel.domain.text import decode_output

ANALYSERS_ALONE = """
[jury.diff]
chunk = true

[[agent]]
name = "analysers"
vendor = "analyser"
"""
_COMMAND = Path(sys.executable).with_name("impanel")
_AS_REVIEWED = ("--first-parent", "--find-renames", "-l2000")


def _git(repository: Path, *args: str) -> str:
    return decode_output(subprocess.check_output(["git", "-C", repository, *args]))


def _changed(repository: Path, commit: str, *flags: str) -> set[str]:
    form = ("--format=", "--name-only", "-z", *_AS_REVIEWED, *flags)
    listed = _git(repository, "show", *form, commit)
    return set(filter(None, listed.split("\0")))


def _choose(repository: Path, total: int, moves: int) -> tuple[list[str], list[str]]:
    """The latest commits that rename or delete a file, and the latest of the others."""
    log = ("log", "--format=%H", "--no-patch", *_AS_REVIEWED)
    moving = _git(repository, *log, "--diff-filter=RD").split()
    others = [commit for commit in _git(repository, *log).split() if commit not in moving]
    chosen = moving[: min(moves, total)]
    return chosen, others[: total - len(chosen)]


def _review(repository: Path, commit: str, scratch: Path) -> Counter[str]:
    flags = ("--commit", commit, "--config", scratch / "jury.toml", "--ci", "--json", "--quiet")
    done = subprocess.run(
        [_COMMAND, "review", *flags],
        cwd=repository,
        env={"PATH": os.environ["PATH"], "HOME": str(scratch)},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode not in (0, 1, 3) or not done.stdout:
        print(f"  {commit[:8]} EXIT {done.returncode}: {done.stderr.strip()}", flush=True)
        return Counter(faults=1)
    report = json.loads(done.stdout)
    covered = {entry["path"] for entry in report["coverage"]}
    with_old_names = _changed(repository, commit, "--no-renames")
    accounted_for = (
        done.returncode != 3 and _changed(repository, commit) <= covered <= with_old_names
    )
    if not accounted_for:
        reasons = "; ".join(report["outcome"]["reasons"])
        print(f"  {commit[:8]} NOT ACCOUNTED FOR, exit {done.returncode}: {reasons}")
    for each in report["findings"]:
        weight = f"{each['severity']}{' BLOCKS' if each['blocks'] else ''}"
        print(f"  {commit[:8]} {weight} {each['rule']} {each['file']}:{each['line']}")
        print(f"           {each['claim']}\n           {each['quote']}", flush=True)
    return Counter(
        files=len(covered),
        faults=not accounted_for,
        findings=len(report["findings"]),
        flagged=bool(report["findings"]),
        blocked=any(each["blocks"] for each in report["findings"]),
    )


def _review_history(repository: Path, total: int, moves: int, scratch: Path) -> bool:
    moving, others = _choose(repository, total, moves)
    commits = moving + others
    started = time.perf_counter()
    sums = sum((_review(repository, commit, scratch) for commit in commits), Counter[str]())
    print(
        f"{repository.name}: {len(commits)} commits, of which {len(moving)} rename or delete; "
        f"{sums['files']} files; {sums['faults']} commits not accounted for; "
        f"{sums['findings']} findings in {sums['flagged']} commits, {sums['blocked']} blocked; "
        f"{(time.perf_counter() - started) / len(commits):.2f} s a commit",
        flush=True,
    )
    return not sums["faults"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repositories", nargs="+", type=Path, help="full clones")
    parser.add_argument("--commits", type=int, default=150, help="for each repository")
    parser.add_argument("--moves", type=int, help="how many rename or delete; default: a third")
    args = parser.parse_args()
    moves = args.commits // 3 if args.moves is None else args.moves
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "jury.toml").write_text(ANALYSERS_ALONE)
        sound = [
            _review_history(repository.resolve(), args.commits, moves, Path(folder))
            for repository in args.repositories
        ]
    sys.exit(not all(sound))


if __name__ == "__main__":
    main()
