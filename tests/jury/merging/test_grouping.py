import os
import pickle
import subprocess
import sys
import tomllib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.domain.findings import Finding, Severity
from impanel.jury.cases import open_cases
from impanel.jury.merging import group, grouping
from tests.support.court import BUG
from tests.support.scripted_model import agreeable

PAIRS = tomllib.loads(Path(__file__).with_name("pairs.toml").read_text(encoding="utf-8"))
SAYINGS = [(quote, text) for pairs in PAIRS.values() for quote, *two in pairs for text in two]


def said(reviewer, text, line=10, file="app.py", severity=Severity.MAJOR, **more):
    claim, _, evidence = text.partition(" // ")
    return Finding(severity, file, claim, line, evidence=evidence, reviewer=reviewer, **more)


def bare(reviewer, text):
    return said(reviewer, text, line=None, file="")


def panels(*findings):
    """Who is in each group."""
    return sorted("".join(sorted(f.reviewer for f in members)) for members in group(findings))


def pair(quote, one, other):
    return panels(said("a", one, quote=quote), said("b", other, quote=quote))


@pytest.mark.parametrize(("quote", "one", "other"), PAIRS["same"])
def test_one_defect_in_other_words_becomes_one(quote, one, other):
    assert pair(quote, one, other) == ["ab"]


@pytest.mark.parametrize(("quote", "one", "other"), PAIRS["different"])
def test_two_defects_on_one_line_stay_two(quote, one, other):
    assert pair(quote, one, other) == ["a", "b"]


def test_the_known_failures_still_fail_or_else_belong_in_the_other_lists():
    assert [each for each in PAIRS["same_but_missed"] if pair(*each) == ["ab"]] == []
    assert [each for each in PAIRS["different_but_joined"] if pair(*each) != ["ab"]] == []


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ({"line": 12}, ["ab"]),
        ({"line": 1, "end_line": 11}, ["ab"]),
        ({"line": None}, ["ab"]),
        ({"line": None, "file": ""}, ["ab"]),
        ({"line": 40}, ["a", "b"]),
        ({"file": "other.py"}, ["a", "b"]),
        ({"file": "other.py", "line": None}, ["a", "b"]),
    ],
)
def test_the_same_words_are_one_finding_only_at_one_place(place, expected):
    assert panels(said("a", "The total wraps"), said("b", "The total wraps", **place)) == expected


def test_a_cause_meets_its_symptom_on_the_next_line_and_nowhere_else():
    cause = said("a", "The loop is off by one", quote="for i in range(len(xs) + 1):")
    symptom = said("b", "Raises IndexError", line=11, quote="total += xs[i]")
    assert panels(cause, symptom) == ["ab"]
    assert panels(cause, replace(symptom, line=30)) == ["a", "b"]
    assert panels(bare("a", cause.claim), bare("b", symptom.claim)) == ["a", "b"]


def test_one_mistake_on_neighbouring_lines_is_paired_line_by_line():
    groups = group([said(who, "Off by one", line) for who in "abc" for line in (10, 11, 12)])
    assert [[f.line for f in members] for members in groups] == [[10] * 3, [11] * 3, [12] * 3]


def test_far_parts_of_one_removed_block_are_two_places():
    one, other = (said(who, "A check was removed", old_line=n) for who, n in (("a", 10), ("b", 70)))
    assert panels(one, other) == ["a", "b"]
    assert panels(one, replace(other, old_line=10)) == ["ab"]


def test_the_same_fix_joins_findings_that_share_no_word():
    one = said("a", "Adults are refused on their birthday", quote="return age > 18")
    other = said("b", "The threshold is too strict", quote="return age > 18")

    def fixed(ours, theirs):
        return panels(replace(one, suggested_fix=ours), replace(other, suggested_fix=theirs))

    assert fixed("return age >= 18", "return age>=18") == ["ab"]
    assert fixed("return age >= 18", "return int(age) > 18") == ["a", "b"]
    assert fixed("See above", "See above") == ["a", "b"]


def test_a_finding_that_names_two_defects_does_not_tie_them_together():
    both = [said(who, "SQL injection, and the cursor is never closed") for who in "cde"]
    groups = group([said("a", "SQL injection"), said("b", "The cursor is never closed"), *both])
    assert len(groups) == 2
    assert not any({"a", "b"} <= {f.reviewer for f in members} for members in groups)


def test_a_finding_with_no_file_does_not_tie_two_files_together():
    claim = "The retry count is never reset"
    findings = said("a", claim), said("b", claim, file="other.py"), bare("c", claim)
    assert panels(*findings) == ["ac", "b"]
    assert group(findings)[0][0].file == "app.py"


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("parseHeaders drops repeated cookies", "A repeated cookie is dropped by parse_header", 1),
        ("Счётчик повторов не сбрасывается", "Не сброшен счётчик повторов", 1),  # noqa: RUF001
        ("重试次数没有重置", "重试次数从未被重置", 1),
        ("Résumé égaré", "Re\u0301sume\u0301 e\u0301gare\u0301", 1),
        ("?!", "?!", 1),
        ("load_user has no test", "save_user has no test", 2),
        ("SQL injection in the user lookup query", "The user lookup query may give None", 2),
    ],
)
def test_claims_alone(one, other, expected):
    assert len(group([bare("a", one), bare("b", other)])) == expected


def test_the_representative_is_the_one_most_like_the_other_reviewers():
    central = bare("a", "The upload retry counter is never reset after success")
    findings = [
        central,
        bare("b", "The retry counter is never reset"),
        bare("c", "After a success the upload counter should be reset to zero again"),
    ]
    [members] = group(findings)
    assert members[0] is central


def test_agreement_counts_reviewers_not_findings():
    twice = [said("a", "Off by one"), said("a", "Off by one // last([1]) fails")]
    [case] = open_cases([*twice, *twice, said("b", "Raises IndexError")])
    assert (len(case.findings), case.agreement) == (5, 2)


def test_an_analyser_leads_equal_claims_and_never_a_graver_one():
    checked = said("t", "Undefined name `amuont`", rule="F821")
    model = said("a", "The typo amuont raises NameError")
    assert group([model, checked]) == [(checked, model)]
    assert panels(replace(model, severity=Severity.CRITICAL), checked) == ["a", "t"]
    assert panels(checked, replace(checked, rule="E0602", reviewer="u")) == ["t", "u"]
    assert panels(checked, replace(checked, claim="Undefined name `totl`")) == ["t", "t"]


@pytest.mark.parametrize("located", [True, False])
def test_many_findings_are_paired_without_comparing_all_with_all(located, monkeypatch):
    compared = []
    likeness = grouping.likeness
    monkeypatch.setattr(grouping, "likeness", lambda *two: compared.append(1) or likeness(*two))
    claims = {"a": "total_{} is never used", "b": "The variable total_{} is unused"}
    findings = [
        said(who, claim.format(n), n + 1) if located else bare(who, claim.format(n))
        for n in range(400)
        for who, claim in claims.items()
    ]
    assert panels(*findings) == ["ab"] * 400
    assert len(compared) < 60 * len(findings)


def test_the_result_is_the_same_under_any_hash_seed():
    findings = [
        said("abcde"[n % 5], text, line=(None, 3, 5)[n % 3], quote=quote)
        for n, (quote, text) in enumerate(SAYINGS)
    ]
    script = (
        "import pickle, sys; from impanel.jury.merging import group;"
        "print(ascii(group(pickle.load(sys.stdin.buffer))))"
    )
    for seed in ("1", "2"):
        printed = subprocess.check_output(
            [sys.executable, "-c", script],
            input=pickle.dumps(findings),
            env={**os.environ, "PYTHONHASHSEED": seed},
        )
        assert printed.decode().strip() == ascii(group(findings))


@pytest.mark.parametrize(
    ("claims", "agreements"),
    [
        (["Off by one", "Raises IndexError as the index equals the length"], [2]),
        (["Off by one", "items may be None"], [1, 1]),
    ],
)
def test_in_a_review(court, claims, agreements):
    waiting = list(claims)

    def script(call):
        noticed = call.phase == "review" and waiting
        findings = [{**BUG, "claim": waiting.pop(), "evidence": ""}] if noticed else []
        return agreeable(call, findings, "verified")

    court.seat(script)
    assert [len(case["members"]) for case in court.review()["consensus"]] == agreements


texts = st.sampled_from([text for _, text in SAYINGS[:10] + SAYINGS[-6:]]) | st.text(max_size=12)
findings = st.lists(
    st.builds(
        said,
        reviewer=st.sampled_from("abc"),
        text=texts,
        line=st.sampled_from([None, 10, 10, 11, 14, 90]),
        end_line=st.sampled_from([None, 2, 12, 10**9]),
        old_line=st.sampled_from([None, None, 9]),
        file=st.sampled_from(["app.py", "app.py", "other.py", ""]),
        severity=st.sampled_from(Severity),
        rule=st.sampled_from(["", "", "", "R1", "R2"]),
    ),
    max_size=25,
)


@given(findings)
def test_every_finding_is_in_exactly_one_group_unchanged(findings):
    assert Counter(found for members in group(findings) for found in members) == Counter(findings)


@given(findings, st.randoms())
def test_the_order_of_the_input_changes_nothing(findings, random):
    assert group(random.sample(findings, len(findings))) == group(findings)


@given(findings)
def test_a_group_has_one_file_and_one_rule_and_is_led_by_its_worst(findings):
    for members in group(findings):
        assert members[0].severity.rank == min(found.severity.rank for found in members)
        assert {found.rule for found in members} <= {"", members[0].rule}
        assert len({found.file for found in members} - {""}) <= 1


@given(findings)
def test_agreement_is_the_number_of_distinct_reviewers(findings):
    for case in open_cases(findings):
        assert case.agreement == len({found.reviewer for found in case.findings})
