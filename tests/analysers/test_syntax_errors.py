import pytest

BROKEN = {
    "a.py": "def f(:\n    pass\n",
    "a.go": "package a\n\nfunc f() {\n\tif true {\n}\n",
    "a.ts": "export function f() {\n  g(1, 2\n}\n",
    "A.java": "class A {\n  void f() {\n}\n",
    "a.rs": "fn f() {\n    g(1;\n}\n",
    "package.json": '{\n  "a": 1,\n}\n',
    "tsconfig.json": '{\n  // why\n  "a": 1\n  "b": 2\n}\n',
    "a.toml": "a = 1\na = 2\n",
    "ci.yml": "on: push\njobs:\n  a: ${{ b }}\n b: 2\n",
}
SOUND = {
    "new.py": 'type A[T] = list[T]\nx = f"{"a"}"\ny = t"{x}"\n',
    "tsconfig.json": '{\n  // why\n  "a": "//",\n}\n',
    "events.json": '{"a": 1}\n{"a": 2}\n',
    "bom.json": '\ufeff{"a": 1}\r\n',
    "stack.yml": "a: !Ref b\n---\nb: &x [1]\nc: *x\n",
    "chart/templates/a.yaml": "{{- if .Values.a }}\na: 1\n{{- end }}\n",
    "values.yaml": "{% if a %}\na: 1\n{% endif %}\n",
    "testdata/broken.json": "{",
    "macro.c": "EXPORT(int) f(void) NOTHROW { FOR_EACH(a, b) { g(); } }\n",
}


@pytest.mark.parametrize("bare", [False, True])
def test_a_broken_new_file_blocks(analyse, bare):
    found = analyse(BROKEN | {f"sound/{path}": text for path, text in SOUND.items()}, bare=bare)
    assert [(each.severity, each.rule, each.file) for each in found] == [
        ("major", "syntax-error", path) for path in sorted(BROKEN)
    ]
    assert {each.confidence for each in found} == {"high"}
    assert {each.file for each in found if each.heuristic} == {"a.go", "a.ts", "A.java", "a.rs"}


def test_what_may_be_a_dialect_or_new_syntax_does_not_block(analyse):
    files = {
        "a.ts": "const a = b |> f(%)\n",
        "a.toml": "a = {\n  b = 1,\n}\n",
        "a.json": '{\n  // why\n  "a": 1\n}\n',
        "mongo.json": '{"id": ObjectId("a")}\n',
        "guarded.json": ")]}'\n[1]\n",
        "anchor.yml": "a: &b.c 1\n",
        "emoji.yml": 'a: "\\ud83d\\ude00"\n',
        "mac.py": "a = 1\rb = 2\r",
        "notebook.py": "%load_ext autoreload\n",
        "a.c": "int f(void) {\n#if A\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n}\n",
    }
    assert {each.file: each.severity for each in analyse(files)} == dict.fromkeys(files, "minor")


def test_a_file_that_was_broken_is_not_the_changes_fault(flags):
    assert flags({path: f"\n{text}" for path, text in BROKEN.items()}, BROKEN) == []


def test_the_finding_stands_where_the_change_broke_the_file(flags):
    before = '{\n  "a": 1,\n  "b": 2\n}\n'
    assert flags({"a.json": before.replace("1,", "1")}, {"a.json": before}) == [
        "major syntax-error a.json:2"
    ]


def test_a_hunk_without_its_file_is_not_parsed(flags):
    before = "def f():\n" + "    a = 1\n" * 9
    assert flags({"a.py": before + "    return a\n"}, {"a.py": before}, bare=True) == []


@pytest.mark.parametrize("suffix", ["json", "toml", "yml", "py", "ts", "go", "java", "rs", "rb"])
def test_a_pointer_is_not_the_file(flags, suffix):
    pointers = {
        f"lfs.{suffix}": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'ab' * 32}\n",
        f"annex.{suffix}": "/annex/objects/SHA256E-s1--ab.json\n",
        f"link.{suffix}": "shared/settings.py",
        f"coloured.{suffix}": "\x1b[31mf(\x1b[0m\n",
        f"vault.{suffix}": "$ANSIBLE_VAULT;1.1;AES256\n6162\n",
    }
    assert flags(pointers) == []
    assert flags(pointers, dict.fromkeys(pointers, "\n")) == []


def test_what_is_not_meant_to_parse_or_only_fools_the_grammar_is_no_finding(flags):
    files = {
        "list.jsx": "export const A = () => <p>1) Tom & Jerry</p>\n",
        "list.tsx": 'export const A = () => <a href="?a=1&b=2">Don\'t :( R&D // [</a>\n',
        "old.rs": "fn f() { let a = try!(g()); }\n",
        "types.ts": "export type * from './a'\n",
        "calls.ts": "interface A {\n  (a: string): B<C>\n  <T>(a: T): B<T>\n}\n",
        "src/__tests__/invalid.json": '{"a": ',
        "src/test/resources/a.json": "{",
        "pkg/__fixtures__/a.ts": "f(",
        "spec/malformed.yml": "a: [",
        "tests/ui/a.rs": "fn f( {",
        "testdata/a.py": "def f(:\n",
        "feed.json": '---\nlayout: null\n---\n{"a": 1}\n',
        "search.js": "---\n---\nf({{ a | jsonify }}\n",
        "stream.json": '{\n  "a": 1\n}\n{\n  "a": 2\n}\n',
        "task.json": '{\n  "port": ${PORT}\n}\n',
        "liquid.json": '{\n  "a": {{ a | json }}\n}\n',
        "application.yml": "version: @project.version@\n",
        "symfony.yml": "host: %database_host%\n",
        "main.tmpl.go": "func {{.Name}}( {\n",
        "{{cookiecutter.name}}/a.py": "import {{ cookiecutter.name }}\n",
        "templates/a.py": "class {{ name }}:\n    pass\n",
        "app_de.ts": '<?xml version="1.0"?>\n<!DOCTYPE TS>\n<TS><source>1) a</source></TS>\n',
    }
    assert flags(files) == []


def test_a_fault_that_may_be_meant_waits_for_a_verifier(weights):
    files = {
        "src/__tests__/input.json": "{",
        "docs/snippet.java": "class A {\n",
        "src/intro.js": "(function () {\n",
        "templates/a.json": '{"a": NAME}',
        "legacy.py": "print 'a'\n",
        "gen.go": "//go:build ignore\n\npackage a\n\nfunc f() {\n",
        "a.rb": "f(1, 2\n",
    }
    assert weights(files) == dict.fromkeys(files, "doubtful")


def test_real_faults_block_whatever_else_the_file_holds(weights):
    files = {
        "a.tsx": "const A = () => {\n  return <p style={{ a: 1 }}>1) Tom & Jerry's</p>\n",
        "b.jsx": "const A = <ul>{a.map((b) => <li>{b}</li>}</ul>\n",
        "a.js": "const a = /[(]/.test(`${b} )`\n",
        "b.js": "const a = 'open\n",
        "a.go": 'package a\n\nvar a = []b{{")"}\n',
        "a.rs": "fn f<'a>(a: &'a str) {\n    g('(', r#\"\")\"#;\n}\n",
        "A.cs": 'class A {\n  string a = $"{b["}"]}";\n',
        "tests/test_errors.py": "def test_a(:\n    pass\n",
        "src/invalid.test.ts": "it('a', () => {\n",
        "a.json": '{"a": "${B}" "c": 1}\n',
        "b.json": '{"a": 1}}\n',
    }
    assert weights(files) == dict.fromkeys(files, "blocks")


def test_a_file_that_used_to_parse_is_no_template_or_illustration(weights):
    before = dict.fromkeys(("web/template/base.py", "docs/conf.py", "tests/help.py"), "a = '{%'\n")
    after = {path: f"{text}b = (\n" for path, text in before.items()}
    assert weights(after, before) == dict.fromkeys(before, "blocks")


def test_a_file_that_is_not_utf_8_never_blocks_on_syntax(weights):
    texts = {
        "a.py": "# Привет, мир\ndef f(:\n",
        "b.py": "# Привет, мир\nmissing()\n",
        "a.go": "// Привет, мир\npackage a\n\nfunc f() {\n",
        "a.json": '{"Привет, мир": \n',
    }
    files = {path: text.encode("cp1251") for path, text in texts.items()}
    assert weights(files) == dict.fromkeys(files, "minor")
