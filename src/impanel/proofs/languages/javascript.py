"""JavaScript and TypeScript: vitest, jest or Node's own runner."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from impanel.proofs.languages.common import (
    ROOT,
    Example,
    Language,
    NoRunner,
    Project,
    Runner,
    argument,
    inside,
    shows,
    unused,
)

_SUFFIXES = ("js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx")
_MODULES = {"vitest": "vitest", "jest": "@jest/globals", "node": "node:test"}
_SETTINGS = {
    "vitest": [
        f"{stem}.{suffix}"
        for stem in ("vitest.config", "vitest.workspace", "vite.config")
        for suffix in _SUFFIXES
    ],
    "jest": [f"jest.config.{suffix}" for suffix in (*_SUFFIXES, "json")],
}
_TEST_SCRIPT = re.compile(r'"test"\s*:\s*"((?:[^"\\]|\\.)*)"')
_TEST_CALL = r"(?<![.\w$])(?:test|it|describe|suite)(?:\.\w+)*\s*[(`]"
_TEST_ENDING = re.compile(r"[._-](?:test|spec)\.\w+$")
_PACKAGE = r"((?:@[\w.-]+/)?\w[\w.-]*)"
_NOT_FOUND = (
    r"(?:Error(?: \[\w+\])?: |error TS2307: |^ {4})(?:Cannot find package"
    r"|Cannot find module(?!.* imported from)"  # with those words, it names a file
    r"|Failed to (?:resolve import|load url|resolve entry for package))"
)
_TYPESCRIPT = "TypeScript needs Node 22.18 or later, or the package tsx"
_NODE = Runner(
    "Node",
    "",
    "install Node and the project's packages, as with `npm install`",
    control="void 0;\n",
    missing=rf"{_NOT_FOUND} ['\"]?{_PACKAGE}(?:['\"/ ])"
    rf"|^ +(?:Preset|Module|Test environment) {_PACKAGE}.* (?:not|cannot be) found",
    outdated=rf"(?:The requested module '|Module '\"|\"exports\" in .*node_modules/"
    rf"|Cannot find module '[^']*node_modules/){_PACKAGE}",
    if_empty="write a test that is not skipped, and name and place the file as the project's own",
    broken=((r"ERR_UNKNOWN_FILE_EXTENSION.*\.[cm]?tsx?\"", _TYPESCRIPT),),
)


def _runner(path: PurePosixPath, content: str, project: Project) -> Runner:
    if path.suffix[1:] not in _SUFFIXES:
        raise NoRunner("write the test in a .js or .ts file")
    imported = (it for it, module in _MODULES.items() if shows(f"[\"']{module}[\"']", content))
    name = next(imported, None)
    if name is None and not shows(_TEST_CALL, content):
        return _node(path, project, script=True)
    if (name := name or _framework(path, project)) == "node":
        return _node(path, project, script=False)
    folder = (
        project.nearest(path, *_SETTINGS[name]) or project.nearest(path, "package.json") or ROOT
    )
    program = project.program(folder, f"node_modules/.bin/{name}") or name
    found = _TEST_SCRIPT.search(project.text(folder / "package.json"))
    script = found[1] if found else ""
    settings = re.search(rf"\b{name}\b[^&|;]* (?:--config|-c)[= ]([\w./-]+)", script)
    option = f" --config={settings[1]}" if settings else ""
    if name == "vitest":
        options = f"run --coverage.enabled=false --reporter=default{option}"
        passed = r"^ +Tests .*\b[1-9]\d* passed"
        empty = r"^No test files found|^Error: No test (?:suite )?found in"
    else:
        if "--experimental-vm-modules" in script:
            program = f"NODE_OPTIONS=--experimental-vm-modules {program}"
        options = f"--coverage=false --watchman=false --reporters=default{option} --runTestsByPath"
        passed = r"^Tests: .*\b[1-9]\d* passed"
        empty = r"^No tests found|^ +Your test suite must contain at least one test"
    command = inside(folder, f"{program} {options} {argument(path, folder)}")
    control = _passing(name, path)
    return replace(_NODE, name=name, command=command, control=control, passed=passed, empty=empty)


def _framework(path: PurePosixPath, project: Project) -> str:
    """That of the nearest package.json that names one, else one that is installed, else Node."""
    for folder in path.parents:
        manifest = project.text(folder / "package.json")
        script = _TEST_SCRIPT.search(manifest)
        if script and (run := re.search(r"\b(?:vitest|jest|node(?= .*--test))\b", script[1])):
            return run[0]
        if named := re.search(r'"(vitest|jest)"\s*:', manifest):
            return named[1]
    found = (it for it in _SETTINGS if project.program(path.parent, f"node_modules/.bin/{it}"))
    return next(found, "node")


def _node(path: PurePosixPath, project: Project, *, script: bool) -> Runner:
    folder = project.nearest(path, "package.json") or ROOT
    manifests = project.text(*(up / "package.json" for up in path.parents))
    node = "node --import tsx" if shows(r'"tsx"\s*:', manifests) else "node"
    file = argument(path, folder)
    runner = _NODE
    if _is_typescript(path) and node == "node":
        mend = f"{_NODE.mend}. {_TYPESCRIPT}"
        runner = replace(_NODE, mend=mend, control="void (0 as number);\n")
    if script:
        return replace(runner, command=inside(folder, f"{node} {file}"))
    # --test takes its arguments for globs. Without it, the file's tests run all the same.
    flag = "" if re.search(r"[][*?{}()]", file) else " --test"
    return replace(
        runner,
        name="node --test",
        command=inside(folder, f"{node}{flag} --test-reporter=spec {file}"),
        control=_passing("node", path),
        passed=r"^\S+ pass [1-9]",
        empty=rf"^✔ .*{re.escape(path.name)} \(",  # a file without tests counts as one
        broken=(
            *_NODE.broken,
            (
                r"ReferenceError: (?:test|it|describe|expect) is not defined",
                "the project has neither vitest nor jest: import from node:test and node:assert",
            ),
        ),
    )


def _is_typescript(path: PurePosixPath) -> bool:
    return "ts" in path.suffix


def _passing(framework: str, path: PurePosixPath) -> str:
    """A test that is both an ES module and CommonJS, with or without type definitions."""
    test = f'test("control", (){": void" if _is_typescript(path) else ""} => {{}})'
    return "// @ts-nocheck\n" + {
        "vitest": f'import {{ test }} from "vitest";\n{test};\n',
        "jest": f"{test};\n",
        "node": f'import("node:test").then(({{ test }}) => {test});\n',
    }[framework]  # fmt: skip


def _example(source: PurePosixPath, sample: PurePosixPath | None, project: Project) -> Example:
    model = sample or source
    ending = _TEST_ENDING.search(model.name)
    suffix = model.suffix if model.suffix[1:] in _SUFFIXES else ".js"
    path = unused(project, model.parent, "{}" + (ending[0] if ending else f".test{suffix}"))
    framework = _framework(PurePosixPath(path), project)
    advice = {
        "vitest": 'Import test and expect from "vitest".',
        "jest": "Use jest's test and expect.",
        "node": 'Import from "node:test" and "node:assert", and give imported files their suffix.',
    }[framework]
    return Example(path, _passing(framework, PurePosixPath(path)), f"{advice} Use no snapshots.")


LANGUAGE = Language(
    "JavaScript or TypeScript",
    (*_SUFFIXES, "vue", "svelte"),
    ("package.json",),
    r"(?:[._-](?:test|spec)|(?:^|/)(?:__tests__|test)/[^/]+)\.[cm]?[jt]sx?$",
    _runner,
    _example,
)
