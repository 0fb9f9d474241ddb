"""Do many findings in one large file cost more than the same findings spread over several?

Runs the whole command, in the context mode `repo`, on a commit that adds 20,000 lines of Python as
one file and as ten. Three scripted jurors raise 400 different findings between them, each with a
quote and a suggested fix, and then debate and verify them. The figure is the command's processor
time, the least of three runs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.repo import Repo
from tests.support.scripted_model import ScriptedModel, agreeable

_FUNCTION = """\
def price_{n}(order):
    count = order.count + {n}
    return count * order.price_{n}

"""
_SETTINGS = 'context.mode = "repo"\ndiff.max_bytes = 2_000_000'
_LINES = _FUNCTION.count("\n")


def _change(files: int, lines: int, findings: int) -> tuple[dict[str, str], list[dict]]:
    functions = lines // _LINES
    each = functions // files
    texts = {
        f"prices_{file}.py": "".join(_FUNCTION.format(n=file * each + n) for n in range(each))
        for file in range(files)
    }
    raised = [
        {
            "severity": "major",
            "file": f"prices_{n // each}.py",
            "line": n % each * _LINES + 1,  # two lines off, as models often are
            "quote": f"return count * order.price_{n}",
            "claim": f"`price_{n}` ignores the discount",
            "suggested_fix": f"return count * order.price_{n} - order.discount",
        }
        for n in range(0, functions, functions // findings)
    ]
    return texts, raised[:findings]


def _seconds(files: int, lines: int, findings: int, format: str) -> float:
    texts, raised = _change(files, lines, findings)
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedModel(lambda call: agreeable(call, raised["abc".index(call.model) :: 3])) as model,
    ):
        repo = Repo(Path(folder, "repo"))
        repo.commit({"README.md": "Prices\n"})
        repo.commit(texts)
        Path(folder, "jury.toml").write_text(model.jury_toml(_SETTINGS))
        flags = ["--config", "../jury.toml", "--commit", "HEAD", "--cache-dir", "../journal", "-q"]
        command = [sys.executable, "-m", "impanel", "review", *flags, "--format", format]
        with Path(folder, "report").open("w+") as report:
            child = subprocess.Popen(command, cwd=repo.path, stdout=report)
            _, status, usage = os.wait4(child.pid, 0)
            report.seek(0)
            if status or (format == "json" and not _is_whole(json.load(report), findings)):
                sys.exit("the review failed, or lost a finding or its fix")
    return usage.ru_utime + usage.ru_stime


def _is_whole(report: dict, findings: int) -> bool:
    return sum(bool(each["replacement"]) for each in report["findings"]) == findings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=20_000)
    parser.add_argument("--findings", type=int, default=400)
    parser.add_argument("--format", default="json")
    parser.add_argument("--runs", type=int, default=3)
    given = parser.parse_args()
    one, ten = (
        min(_seconds(files, given.lines, given.findings, given.format) for _ in range(given.runs))
        for files in (1, 10)
    )
    print(f"one file: {one:.1f} s; ten files: {ten:.1f} s; ratio {one / ten:.2f}")


if __name__ == "__main__":
    main()
