"""Projects as people set them up run in a copy, and it is the copy's code that runs."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from impanel.tools.copies import Unusable
from impanel.tools.sandbox import Limits
from tests.support.programs import TOOLS, need
from tests.support.repo import Repo

SECRET = "only-in-a-private-file"
UV = Path(sys.executable).with_name("uv")
# Read now: a test has an empty home folder, and a PATH of its own.
CARGO, GO = shutil.which("cargo"), shutil.which("go", path=TOOLS / "go/bin")
RUSTUP = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
AGE = "python -c 'import app; print(app.age)'"
# A build backend that needs no download. It packs the folder that the file `layout` names.
BACKEND = """
import pathlib, zipfile
def build_wheel(folder, *_, **__):
    root, name = pathlib.Path(open("layout").read()), "my_app-1-py3-none-any.whl"
    files = {str(it.relative_to(root)): it.read_text() for it in root.glob("[an]*/**/*.py")}
    files |= {it.name: it.read_text() for it in root.glob("single.py")}
    files["app/_version.py"] = "version = 1"
    files["my_app-1.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: my-app\\nVersion: 1"
    files["my_app-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true"
    files["my_app-1.dist-info/RECORD"] = "".join(f"{file},,\\n" for file in files)
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(file, text)
    return name
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "My-App"
version = "1"
"""


def output(copy, command, files=None):
    return copy.run(command, files or {}, Limits(120)).output


def make_venv(repo):
    venv = repo.path / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    repo.write({".git/info/exclude": ".venv/\n_version.py\n__pycache__/\n*.so\n"})
    return next(venv.glob("lib/*/site-packages"))


def install(repo, files, project="", source="src"):
    """Commit a project and install it, not editable. Returns the folder of its source."""
    site, root = make_venv(repo), Path(project, source)
    build = {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "layout": source}
    repo.write({Path(project, name): text for name, text in build.items()})
    repo.commit({root / name: text for name, text in files.items()})
    command = [UV, "pip", "install", "-q", "--offline", "--no-build-isolation", f"./{project}"]
    subprocess.run(command, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", site], check=True)
    return root


@pytest.mark.parametrize(("project", "source"), [("", "src"), ("", "."), ("libs/one", "python")])
def test_an_installed_project_is_imported_from_the_copy(copy_of, repo, project, source):
    package = "from app._version import version\nage = f'old {version}'"
    root = install(repo, {"app/__init__.py": package}, project, source)
    repo.commit({root / "app/__init__.py": package.replace("old", "new")})
    assert output(copy_of(), f"cd ~; {AGE}") == "new 1\n"


@pytest.mark.parametrize("removed", ["app/part.py", "another/__init__.py", "ns/a.py", "single.py"])
def test_removed_code_is_not_found_in_the_installation(copy_of, repo, removed):
    root = install(repo, {"app/__init__.py": "", removed: "print('old')"})
    repo.commit({root / removed: None})
    name = removed.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    command = f"python -c 'import {name}'"
    assert output(copy_of("HEAD~"), command) == "old\n"
    assert "Traceback" in output(copy_of(), command)


def test_python_s_own_path_cannot_lead_to_the_installation(copy_of, sandbox, repo):
    root = install(repo, {"app/__init__.py": "age = 'old'"})
    repo.commit({root / "app/__init__.py": "age = 'new'"})
    if sandbox.name == "bubblewrap":
        assert output(copy_of(), f"PYTHONPATH=. {AGE}") == "new\n"
    else:
        with pytest.raises(Unusable, match="in the place of the reviewed code"):
            output(copy_of(), f"PYTHONPATH=. {AGE}")


def test_a_link_in_the_place_of_an_installed_package_shows_nothing(copy_of, repo, home):
    install(repo, {"app/__init__.py": ""})
    (home / "planted").write_text(SECRET)
    copy = copy_of(setup=f"rm -r src/app; ln -s {home} src/app")
    shown = output(copy, "echo ran; cat .venv/lib/*/site-packages/app/planted")
    assert shown.startswith("ran") and SECRET not in shown


def test_an_installation_whose_source_cannot_be_found_does_not_count(copy_of, repo):
    install(repo, {"app/__init__.py": "age = 'old'"})
    repo.commit({"src/app/__init__.py": None, "code/__init__.py": "age = 'new'"})
    copy = copy_of()
    assert output(copy, "python -c 'print(1)'") == "1\n"
    with pytest.raises(Unusable, match=r"installed package app.*\[jury.proof\]"):
        output(copy, AGE)


@pytest.mark.parametrize("how", ["path", "hook", "link"])
@pytest.mark.parametrize("linked", [False, True])
def test_an_editable_project_is_imported_from_the_copy(copy_of, repo, how, linked):
    site, source = make_venv(repo), repo.path / "lib/code"
    repo.commit({"lib/pyproject.toml": '[project]\nname = "app"', source / "app/__init__.py": ""})
    hook = f"# F.map_module('app', '{source}/app/__init__.py')"
    if how == "link":
        (site / "app").symlink_to(source / "app")
        repo.write({site / "app-1.dist-info/RECORD": "app,,"})
    else:
        line = str(source) if how == "path" else "import _app"
        repo.write({site / "app.pth": line, site / "_app.py": hook})
    repo.commit({source / "app/__init__.py": "age = 'new'"})
    repo.git("worktree", "add", "-q", str(root := repo.path / "lib/trees/one"))
    repo.write({source / "app/__init__.py": "age = 'not committed'", ".env": SECRET})
    copy = copy_of(root=root if linked else repo.path)
    assert output(copy, AGE) == "new\n"
    assert SECRET not in output(copy, f"cat {repo.path}/.env")


def test_a_linked_work_tree_may_link_to_the_main_environment(copy_of, repo, tmp_path):
    root = install(repo, {"app/__init__.py": "", "single.py": ""})
    repo.git("worktree", "add", "-q", str(tmp_path / "linked"))
    (tmp_path / "linked/.venv").symlink_to(repo.path / ".venv")
    linked = Repo(tmp_path / "linked")
    linked.commit({root / "app/__init__.py": "age = 'new'", root / "single.py": None})
    copy = copy_of(linked.git("rev-parse", "HEAD"), root=linked.path)
    assert output(copy, AGE) == "new\n"
    assert "Traceback" in output(copy, "python -c 'import single'")


def test_uv_run_uses_the_environment_as_it_is(copy_of, repo, monkeypatch, tmp_path):
    root = install(repo, {"app/__init__.py": "age = 'old'"})
    needs = f'{PYPROJECT}dependencies = ["not-installed"]'
    repo.commit({root / "app/__init__.py": "age = 'new'", "pyproject.toml": needs})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uv").symlink_to(UV)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")
    assert output(copy_of(), f"uv run {AGE}") == "new\n"


def test_generated_files_are_lent_and_no_other_ignored_file(copy_of, repo):
    lent = {
        "app/_version.py": "version = 1",
        "app/table.py": "# Generated by make_table.py\n",
        "app/proto/__init__.py": "",
        "app/proto/user_pb2.py": "",
        "web/generated/api.ts": "",
        "Cargo.lock": "",
    }
    hidden = {
        **dict.fromkeys([".env", "app/id.pem", "app/mine.py", "app/proto/notes.py"], SECRET),
        "app/local_settings.py": f"# Generated by hand\n# {SECRET}",
        "app/client.py": "# Generated by a tool\nkey = 'ghp_" + "aB3dE6gH9jK2mN5pQ8" * 2 + "'",
        "web/generated/keys.ts": SECRET,
        "web/generated/account.json": SECRET,
        "web/dist/bundle.js": SECRET,
    }
    tracked = dict.fromkeys(["Cargo.toml", "app/__init__.py", "web/package.json"], "{}")
    repo.commit(tracked)
    repo.write({".git/info/exclude": "*\n"} | lent | hidden)
    (repo.path / "app/version.py").symlink_to("../.env")
    found = output(copy_of(), "find . -path ./target -o ! -type d -printf '%P\\n'")
    assert set(found.split()) == {*tracked, *lent}


@pytest.mark.parametrize("header", ["from rows.csv", "by table.sh"])
def test_a_module_generated_from_other_source_does_not_count(copy_of, repo, header):
    make_venv(repo)
    repo.write({"table.sh": "echo \"print('$(cat rows.csv)')\" > app/table.py"})
    repo.commit({".gitignore": "table.py", "app/__init__.py": "", "rows.csv": "old"})
    repo.commit({"rows.csv": "new"})
    repo.write({"app/table.py": f"# Generated {header}\nprint('new')"})
    command, base = "python -m app.table", copy_of("HEAD~")
    assert output(copy_of(), command) == "new\n"
    with pytest.raises(Unusable, match=r"app/table.py.*`setup` under \[jury.proof\]"):
        output(base, f"{command} 2> /dev/null || true")
    assert output(base, f"sh table.sh && {command}") == "old\n"
    assert output(copy_of("HEAD~", setup="sh table.sh"), command) == "old\n"


FAST = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", "old"};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""


def test_an_extension_is_lent_only_while_its_source_is_the_same(copy_of, repo):
    make_venv(repo)
    repo.commit({"app/__init__.py": "age = 'old'", "app/fast.c": FAST})
    built = f"app/_fast{sysconfig.get_config_var('EXT_SUFFIX')}"
    build = f"gcc -shared -fPIC -I{sysconfig.get_path('include')} app/fast.c -o {built}"
    need("gcc")
    subprocess.run(build, shell=True, check=True)
    repo.commit({"app/__init__.py": "age = 'new'"})
    both = "python -c 'import app._fast; print(app.age, app._fast.__doc__)'"
    assert [output(copy_of(it), both) for it in ("HEAD~", "HEAD")] == ["old old\n", "new old\n"]

    repo.commit({"app/fast.c": FAST.replace("old", "new")})  # and the user has not built it
    copy = copy_of()
    assert output(copy, AGE) == "new\n"
    with pytest.raises(Unusable, match=r"app/_fast.*\[jury.proof\]"):
        output(copy, both)
    repo.commit({"setup.py": f"import os; os.system({build!r})"})
    assert output(copy_of(), both) == "new new\n"


def workspace(repo, monkeypatch, scripts):
    """Two commits of a workspace whose package is built from the second."""
    monkeypatch.setenv("PATH", f"{Path(need('node')).parent}:/usr/bin:/bin")
    package = {"name": "lib", "main": "./dist/index.js", "scripts": scripts}
    repo.write({".gitignore": "dist\nnode_modules", "lib/package.json": json.dumps(package)})
    source = "#!/usr/bin/env node\nconsole.log('old')"
    repo.commit({"package.json": "{}", "lib/src/index.js": source})
    repo.commit({"lib/src/index.js": (source := source.replace("old", "new"))})
    repo.write({"lib/dist/index.js": source, "node_modules/.bin/.keep": ""})
    (repo.path / "lib/dist/index.js").chmod(0o755)
    (repo.path / "node_modules/lib").symlink_to("../lib")
    (repo.path / "node_modules/.bin/lib").symlink_to("../lib/dist/index.js")


def test_a_workspace_s_build_is_lent_or_built_again(copy_of, repo, monkeypatch):
    workspace(repo, monkeypatch, {"build": "mkdir -p dist; install src/index.js dist"})
    base, command = copy_of("HEAD~"), "node -e 'require(\"lib\")'; lib"
    assert output(copy_of(), command) == "new\nnew\n"
    assert [output(base, f"{command}; rm -r lib/dist") for _ in range(2)] == ["old\nold\n"] * 2


@pytest.mark.parametrize("scripts", [{}, {"build": "echo no compiler; false"}])
def test_a_build_that_does_not_fit_stops_only_the_runs_that_need_it(
    copy_of, repo, monkeypatch, scripts
):
    workspace(repo, monkeypatch, scripts)
    with pytest.raises(Unusable, match=r"lib/dist/.*\[jury.proof\]") as why:
        output(base := copy_of("HEAD~"), "node -e 'import(\"lib\")'")
    assert ("no compiler" in str(why.value).split("\n")) == bool(scripts)
    assert output(base, "node lib/src/index.js") == "old\n"


def test_a_build_that_holds_local_settings_is_not_lent(copy_of, repo, monkeypatch):
    workspace(repo, monkeypatch, {"build": "cp -r src/. dist"})
    repo.write({"lib/dist/config.local.js": SECRET, "lib/dist/.env": SECRET})
    shown = output(copy_of(), "node lib; cat lib/dist/.env lib/dist/config.local.js")
    assert shown.startswith("new") and SECRET not in shown


def test_a_local_package_that_the_installer_copied_is_the_tree_s(copy_of, repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(need('node')).parent}:/usr/bin:/bin")
    repo.write({".gitignore": "node_modules", "node_modules/lib/index.js": "console.log('old')"})
    repo.write({"lib/package.json": '{"name": "lib"}', "lib/index.js": "console.log('new')"})
    repo.commit({"package.json": '{"dependencies": {"lib": "file:lib"}}'})
    assert output(copy_of(), "node -e 'require(\"lib\")'") == "new\n"


def test_maven_starts_and_stays_offline(copy_of, repo, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(need('mvn')).parent}:/usr/bin:/bin")
    pom = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
    parent = "<groupId>g</groupId><artifactId>parent</artifactId><version>1</version>"
    cached = home / ".m2/repository/g/parent/1"
    repo.write({cached / "parent-1.pom": pom.format(parent), home / ".m2/settings.xml": SECRET})
    repo.write({cached / "_remote.repositories": "parent-1.pom>a-mirror=\n"})
    repo.commit({"pom.xml": pom.format(f"<parent>{parent}</parent><artifactId>a</artifactId>")})
    shown = output(copy_of(), f"cat {home}/.m2/settings.xml; mvn -B validate && mvn -B clean")
    assert "BUILD SUCCESS" in shown and "offline mode" in shown and SECRET not in shown


def test_go_uses_the_user_s_module_cache(copy_of, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(GO or need('go')).parent}:/usr/bin:/bin")
    proxy = tmp_path / "proxy/example.test/dep/@v"
    repo.write({proxy / "v1.0.0.mod": (module := "module example.test/dep\n")})
    repo.write({proxy / "v1.0.0.info": '{"Version": "v1.0.0"}'})
    with zipfile.ZipFile(proxy / "v1.0.0.zip", "w") as archive:
        archive.writestr("example.test/dep@v1.0.0/go.mod", module)
        archive.writestr("example.test/dep@v1.0.0/dep.go", "package dep\n")
    repo.write({"go.mod": "module app\ngo 1.20\nrequire example.test/dep v1.0.0\n"})
    repo.write({"app.go": '//go:build mine\npackage app\nimport _ "example.test/dep"\n'})
    settings = [f"GOMODCACHE={tmp_path}/modules", "GOFLAGS=-tags=mine -modcacherw"]
    settings += [f"GOPROXY=file://{tmp_path}/proxy", "GOSUMDB=off"]
    subprocess.run(["go", "env", "-w", *settings], check=True)
    subprocess.run(["go", "mod", "tidy"], check=True)
    repo.commit({})
    assert output(copy_of(), "go build ./... && go list ./...") == "app\n"


CRATE = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n{}'


def fetch_through_a_mirror(repo, home):
    """Fill cargo's cache from a registry of our own, which is then gone."""
    crate, served = home / "dep-1.0.0", home / "registry"
    repo.write({crate / "Cargo.toml": CRATE.format("dep", "")})
    repo.write({crate / "src/lib.rs": "pub const N: u8 = 7;"})
    archive = Path(shutil.make_archive(served / "dep", "gztar", home, crate.name))
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(archive.read_bytes()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        settings = f'source.crates-io.replace-with = "m"\nregistries.m.index = "sparse+{url}/"\n'
        repo.write({home / ".cargo/config.toml": f'{settings}registries.m.token = "{SECRET}"'})
        repo.write({served / "config.json": json.dumps({"dl": url + "/{crate}.tar.gz"})})
        repo.write({served / "3/d/dep": json.dumps(entry)})
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        subprocess.run(["cargo", "fetch", "-q"], check=True)
        server.shutdown()


def test_cargo_uses_the_user_s_cache_and_builds_it_once(copy_of, repo, home, monkeypatch):
    cargo = Path(CARGO or need("cargo"))
    monkeypatch.setenv("PATH", f"{cargo.parent}:/usr/bin:/bin")
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP)
    repo.write({".gitignore": "Cargo.lock", "Cargo.toml": CRATE.format("app", 'dep = "1"')})
    repo.commit({"src/main.rs": (main := 'fn main() { println!("{}", dep::N); }')})
    fetch_through_a_mirror(repo, home)

    first = output(copy := copy_of(), "cargo build --locked && target/debug/app")
    assert "Compiling dep" in first and first.endswith("\n7\n")
    second = output(copy, "cargo run", {"src/main.rs": main.replace("N)", "N + 1)")})
    assert "Compiling dep" not in second and second.endswith("\n8\n")
    assert output(copy, "cargo run -q") == "7\n"
    assert SECRET not in output(copy, f"cat ~/.cargo/config.toml {home}/.cargo/config.toml")
