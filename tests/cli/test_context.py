import json
import os
import pty
import re
import subprocess

import pytest

from tests.support.programs import IMPANEL

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
CALLER = f'def checkout(basket):\n    return gross_price(basket, "{TOKEN}")  # \x1b[2J\n'
COMMAND = ("context", "--commit", "HEAD")


@pytest.fixture
def renamed(repo):
    prices = "def {}(order, token):\n    return order.net * 1.2\n"
    repo.commit({"prices.py": prices.format("gross_price"), "till.py": CALLER})
    repo.commit({"prices.py": prices.format("taxed_price")})
    return repo


def document(impanel, *args):
    result = impanel(*COMMAND, "--format", "json", *args)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_json(renamed, impanel):
    found = document(impanel)

    caller = next(each for each in found["fragments"] if each["path"] == "till.py")
    assert " ".join(caller) == "path start_line end_line text strategy reason relevance depth"
    assert "gross_price(basket" in caller["text"]
    assert TOKEN not in caller["text"]
    assert (found["budget"] // 100, found["skipped"]) == (15, [])


def test_piped_text_is_plain(renamed, impanel):
    result = impanel(*COMMAND)

    heading = "--- till.py:1-2 (references: uses `gross_price`, which the change removed)"
    assert f"{heading}\ndef checkout(basket):\n" in result.stdout
    assert "\x1b" not in result.stdout
    assert result.stderr.startswith("1 fragment, ")


def test_a_terminal_gets_line_numbers_and_none_of_the_files_control_codes(renamed):
    ours, theirs = pty.openpty()
    subprocess.run(
        [IMPANEL, *COMMAND], stdout=theirs, check=True, env={**os.environ, "NO_COLOR": "1"}
    )
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)

    assert "1 │ def checkout(basket):" in shown
    assert "\x1b" not in shown


def test_settings_apply_without_trust(renamed, impanel):
    settings = '[jury.context]\nbudget = 500\n[jury.diff]\nexclude = ["till.py"]\n'
    renamed.write({"jury.toml": f'{settings}[checks]\ntests = "make test"\n'})

    found = document(impanel)

    assert (found["budget"], [each["path"] for each in found["fragments"]]) == (500, [])
    assert document(impanel, "--budget", 0)["fragments"] == []


def test_the_budget_grows_with_the_change_unless_it_is_set(renamed, impanel):
    def budget(lines):
        renamed.commit({f"table_{lines}.txt": "a row of a table, forty characters long.\n" * lines})
        return document(impanel)["budget"]

    assert 8000 == budget(4000) > budget(800) > budget(80) > budget(1) > 1000
    renamed.write({"jury.toml": "[jury.context]\nbudget = 8000\n"})
    assert document(impanel)["budget"] == 8000


def test_a_files_fragments_stand_together_and_in_order(repo, impanel):
    user = "def user_{}(basket):\n    return {}(basket, basket.country_of_delivery)\n\n\n"
    apart = "def greet(person):\n    print('Hello to you, and welcome,', person.title)\n\n\n"
    text = apart.join(user.format(*each) for each in enumerate(["net_price", "gross_price"]))
    prices = "def {}(order):\n    return 1\n\n\ndef net_price(order):\n    return {}\n"
    repo.commit({"prices.py": prices.format("gross_price", 1), "a.py": text, "b.py": text})
    repo.commit({"prices.py": prices.format("taxed_price", 2)})

    printed = re.findall(r"^--- (\S+):(\d+)", impanel(*COMMAND).stdout, re.MULTILINE)

    assert printed == [("a.py", "1"), ("a.py", "9"), ("b.py", "1"), ("b.py", "9")]
    assert [each["start_line"] for each in document(impanel)["fragments"]] == [9, 9, 1, 1]


def test_a_guess_from_history_alone_needs_a_budget_that_was_set(repo, impanel):
    prices = "def gross_price(order):\n    return order.net * {}\n"
    label = "def describe(order):\n    return 'The {0} of its kind, in ' + order.town\n" * 150
    for n in range(3):
        repo.commit({"prices.py": prices.format(n), "mail/labels.py": label.format(n)})
    repo.commit({"prices.py": prices.format("RATE")})

    assert document(impanel)["fragments"] == []
    guess, *_ = document(impanel, "--budget", 1500)["fragments"]
    assert (guess["path"], guess["strategy"]) == ("mail/labels.py", "co-change")


def test_only_a_trusted_file_turns_redaction_off(renamed, impanel):
    renamed.write({"jury.toml": "[jury.context]\nredact_secrets = false\n"})

    untrusted = impanel(*COMMAND)

    assert TOKEN not in untrusted.stdout
    assert "secrets stay redacted" in untrusted.stderr
    assert TOKEN in impanel(*COMMAND, "--config", "jury.toml").stdout


def test_a_diff_outside_any_repository_is_no_error(impanel):
    diff = "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-one = 1\n+one = 2\n"

    result = impanel("context", "--diff-file", "-", "--format", "json", input=diff)

    assert (result.exit_code, json.loads(result.stdout)["fragments"]) == (0, [])


def test_a_clone_too_shallow_for_the_change_says_so(renamed, impanel, tmp_path, monkeypatch):
    renamed.git("clone", "-q", "--depth=1", renamed.path.as_uri(), tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")

    assert "git fetch --unshallow" in document(impanel)["skipped"][0]


def test_an_unknown_commit_is_an_error(renamed, impanel):
    result = impanel("context", "--commit", "nowhere")
    assert (result.exit_code, result.stdout) == (2, "")


def test_the_same_bytes_under_any_hash_seed(repo):
    text = "def {0}(alpha, beta):\n    return gamma_{1}(alpha) + delta_{2}(beta, {0}_limit)\n\n\n"
    files = {f"{n}.py": "".join(text.format(f"f{n}{m}", m, n) for m in range(5)) for n in range(9)}
    repo.commit(files)
    repo.commit({"0.py": files["0.py"].replace("gamma", "epsilon").replace("beta", "zeta")})

    outputs = {
        subprocess.check_output(
            [IMPANEL, *COMMAND, "--budget", "400"], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "123"
    }

    assert len(outputs) == 1
    assert outputs != {b""}
