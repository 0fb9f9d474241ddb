import pytest

from tests.support.secrets import AWS_KEY, GITHUB_TOKEN, KEY_LINES, noise, pem

CONFLICT = "<" * 7 + " HEAD\na = 1\n" + "=" * 7 + "\na = 2\n" + ">" * 7 + " topic\n"
LEAK = f'token = "{GITHUB_TOKEN}"'
IGNORE = "# impanel: ignore"


@pytest.mark.parametrize("bare", [False, True])
def test_a_secret_is_found_and_never_repeated(analyse, bare):
    found = analyse({"a.py": f"a = 1\n{LEAK}\n", "id": "\n".join(pem() * 2)}, bare=bare)
    assert [(each.severity, each.file, each.line) for each in found] == [
        ("critical", "a.py", 2),
        ("critical", "id", 2),
        ("critical", "id", 2 + len(pem())),
    ]
    assert (found[0].quote, found[0].reviewer) == ('token = "REDACTED_SECRET"', "checks")
    assert GITHUB_TOKEN not in repr(found) and KEY_LINES[0] not in repr(found)


def test_another_check_does_not_repeat_it_either(analyse):
    found = analyse({"a.py": f'a = {{"{AWS_KEY}": 1, "{AWS_KEY}": 2}}\n'})
    assert {each.rule for each in found} == {"secret", "ruff/F601"}
    assert AWS_KEY not in repr(found)


def test_fakes_fixtures_and_guesses_do_not_block(flags):
    fake = 'key = "AKIA' + 'IOSFODNN7EXAMPLE"\n'
    files = {
        "a.py": fake,
        "docs/a.md": fake,
        "tests/a.py": LEAK,
        "b.py": f'password = "{noise(12)}"',
    }
    assert flags(files) == [
        "minor secret a.py:1",
        "minor secret b.py:1",
        "minor secret tests/a.py:1",
    ]


def test_a_secret_that_was_there_is_not_the_changes(flags):
    assert flags({"a.py": f"if True:\n    {LEAK}\n"}, {"a.py": f"{LEAK}\n"}) == []


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    ("before", "after", "dismissed"),
    [
        ("a = 1\n", f"{LEAK}  {IGNORE}\n", False),
        ("a = 1\n", f"{IGNORE}\n{LEAK}\n", False),
        (f"other = 1  {IGNORE}\n", f"{LEAK}  {IGNORE}\n", False),
        (f"token = 1  {IGNORE}\n", f"{LEAK}  {IGNORE}\n", True),
        (f"{IGNORE}\ntoken = 1\n", f"{IGNORE}\n{LEAK}\n", True),
    ],
)
def test_only_an_ignore_comment_on_the_base_dismisses(flags, before, after, dismissed, bare):
    assert (flags({"a.py": after}, {"a.py": before}, bare=bare) == []) == dismissed


def test_a_flood_of_one_kind_is_capped_and_says_so(analyse):
    found = analyse({"keys": "".join(f"{GITHUB_TOKEN}{n}\n" for n in range(50))})
    assert len(found) == 10
    assert "40 more" in found[-1].evidence


def test_conflict_markers(flags):
    files = {
        "a.py": CONFLICT,
        "CHANGES.md": f"# Changes\n{CONFLICT}",
        "guide.md": f"```\n{CONFLICT}```\n",
        "quoted.py": f'SAMPLE = """\n{CONFLICT}"""\n',
        "title.rst": "Heading\n" + "=" * 7 + "\n\nSection\n" + ">" * 7 + "\n",
    }
    assert flags(files) == [
        "major conflict-marker CHANGES.md:2",
        "major conflict-marker a.py:1",
        "minor conflict-marker guide.md:2",
        "minor conflict-marker quoted.py:2",
    ]


def test_hidden_bidirectional_characters(analyse):
    (found,) = analyse(
        {
            "a.js": 'if (role != "user\u202e \u2066// admin\u2069 \u2066") { grant() }\n',
            "hebrew.js": 'const hello = "\u202b\u05e9\u05dc\u05d5\u05dd\u202c"\n',
            "en.json": '{"hello": "Hello, \u2068{name}\u2069"}\n',
        }
    )
    assert (found.severity, found.rule, found.file) == ("major", "bidi", "a.js")
    assert "\\u202e" in found.quote


def test_a_test_may_need_bidirectional_characters(weights):
    paths = ("tests/urls.json", "tests/a.js", "urls.json")
    assert weights(dict.fromkeys(paths, '["a/\u202e/b"]\n')) == dict(
        zip(paths, ("minor", "doubtful", "blocks"), strict=True)
    )
