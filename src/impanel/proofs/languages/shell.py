"""Every other language: a shell script that builds and runs what it needs."""

from pathlib import PurePosixPath

from impanel.change.kinds import is_source
from impanel.proofs.languages.common import (
    ROOT,
    Example,
    Language,
    NoRunner,
    Project,
    Runner,
    argument,
    shows,
    unused,
)

COMPILERS = {"c": "cc", "cc": "c++", "cpp": "c++"}
_ADVICE = (
    "It starts in the repository's root, offline. Let it write any test program into a folder "
    "from `mktemp -d`, compile that with the sources it needs, and run it. Begin with `set -e`: "
    "only the exit code counts."
)


def _runner(path: PurePosixPath, content: str, _: Project) -> Runner:
    shebang = content.partition("\n")[0] if content.startswith("#!") else ""
    if path.suffix.lower() not in (".sh", ".bash") and is_source(str(path)):
        raise NoRunner(
            f"nothing runs a {path.suffix or path.name} file: write a .sh script. {_ADVICE}"
        )
    if shebang and not shows(r"\b(?:ba|da)?sh\b", shebang):
        raise NoRunner("a script is run by sh or bash: write one that starts the other program")
    if not shows(r"^[ \t]*[^#\s]", content):
        raise NoRunner("the script has no command: write one that fails where the defect shows")
    shell = "bash" if "bash" in shebang or path.suffix == ".bash" else "sh"
    # The options of a shebang, such as -e, may be all that makes the script fail.
    options = [word for word in shebang.split()[1:] if shows(r"^-[eux]+$", word)]
    command = " ".join([shell, *options, argument(path)])
    return Runner(
        shell, command, "install what the script needs, or do without it", control="true\n"
    )


def _example(source: PurePosixPath, _: PurePosixPath | None, project: Project) -> Example:
    compiler = COMPILERS.get(source.suffix[1:])
    compiles = f"""set -e
cd "$(mktemp -d)"
echo 'int main(void) {{ return 0; }}' > main{source.suffix}
{compiler} main{source.suffix} && ./a.out
"""
    return Example(unused(project, ROOT, "{}.sh"), compiles if compiler else "true\n", _ADVICE)


LANGUAGE = Language(
    "Other languages",
    ("sh", "bash"),
    (),
    r"(?:^|/)(?:tests?/[^/]+|test[^/]*|[^/]*(?:_test|Test))\.(?:sh|c|cc|cpp|java|kt|cs|rb|php|swift)$",
    _runner,
    _example,
)
