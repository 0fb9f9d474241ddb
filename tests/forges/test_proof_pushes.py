"""What a finding's test decides when the author pushes again."""

import os

import pytest

from tests.support import proving
from tests.support.programs import need
from tests.support.proving import ALWAYS_PASSES, BUG, ON, SHOWS_IT, handing_in
from tests.support.scripted_model import agreeable

REQUIRED = f"{ON}\nci.require_proof = true"
CODE = proving.AFTER["prices.py"]
GUARDED = CODE.replace("    return", "    if not prices:\n        return 0\n    return")
REWORDED = "def mean(values):\n    count = len(values)\n    return float(sum(values)) / count\n"


def opened(shop, settings=ON, test=SHOWS_IT):
    need("bwrap")
    shop.model.answer = handing_in(test)
    code, report = shop.open(proving.AFTER, base=proving.BEFORE, settings=settings).review()
    assert (code, report["findings"][0]["proof"]["outcome"]) == (1, "proved")
    shop.model.answer = lambda call: agreeable(call, [])  # finds nothing, and upholds all
    return shop


def verifiers(shop):
    return [call for call in shop.model.calls if call.phase == "verify"]


@pytest.mark.parametrize("flags", [[], ["--incremental"]])
def test_a_finding_whose_test_passes_is_fixed_and_no_verifier_is_asked(shop, flags):
    opened(shop).push({"prices.py": GUARDED})
    assert (shop.review(*flags)[0], verifiers(shop)) == (0, [])
    assert "~~F1" in shop.summary


def test_rewriting_the_line_does_not_fix_a_finding_whose_test_still_fails(shop):
    opened(shop, REQUIRED).push({"prices.py": REWORDED})
    assert shop.review()[0] == 1
    assert "prices.mean([]) == 0" in verifiers(shop)[0].text
    shop.push({"notes.txt": "Unrelated.\n"})
    assert (shop.review("--incremental")[0], verifiers(shop)) == (1, [])
    shop.push({"prices.py": REWORDED.replace("/ count", "/ (count or 1)")})
    assert (shop.review()[0], verifiers(shop)) == (0, [])


def test_a_test_too_large_for_the_marker_still_blocks_and_a_verifier_decides(shop):
    noise = "".join(f"# {' '.join(map(str, os.urandom(20)))}\n" for _ in range(2000))
    opened(shop, REQUIRED, SHOWS_IT + noise).push({"prices.py": GUARDED})
    assert shop.review()[0] == 1 and len(verifiers(shop)) == 1


def test_with_proofs_turned_off_no_stored_test_runs(shop):
    opened(shop).push({"prices.py": GUARDED})
    assert shop.review("--no-prove")[0] == 1 and len(verifiers(shop)) == 1


@pytest.mark.parametrize(("settings", "severity"), [(REQUIRED, "major"), (ON, "minor")])
def test_raised_again_more_mildly_a_finding_whose_test_fails_still_blocks(shop, settings, severity):
    opened(shop, settings).push({"prices.py": REWORDED})
    again = BUG | {"line": 3, "quote": "return float(sum(values)) / count", "severity": severity}
    shop.model.answer = handing_in(findings=[again])
    code, report = shop.review()
    assert (code, [(it["id"], it["proved"]) for it in report["findings"]]) == (1, [("F1", True)])


def test_a_test_that_can_no_longer_run_leaves_the_finding_to_a_verifier(shop):
    skipping = f"import pytest\n\npytest.skip(allow_module_level=True)\n{REWORDED}"
    opened(shop, REQUIRED).push({"prices.py": skipping})
    assert shop.review()[0] == 1 and len(verifiers(shop)) == 1


def test_code_of_an_earlier_push_is_still_new_to_the_base(shop):
    need("bwrap")
    shop.model.answer = handing_in(findings=[])
    assert shop.open(proving.BEFORE, settings=REQUIRED).review()[0] == 0
    shop.push(proving.AFTER)
    shop.model.answer = handing_in(SHOWS_IT)
    code, report = shop.review("--incremental")
    assert (code, report["findings"][0]["proof"]["outcome"]) == (1, "fails_on_both")


@pytest.mark.parametrize(
    ("code", "script"),
    [(CODE, handing_in(ALWAYS_PASSES)), (GUARDED, handing_in(findings=[], status="unsupported"))],
)
def test_an_unrelated_push_does_not_pass_a_finding_whose_test_never_ran(shop, code, script):
    need("bwrap")
    shop.model.answer = handing_in("no runner", path="test.txt")
    assert shop.open(proving.AFTER, base=proving.BEFORE, settings=REQUIRED).review()[0] == 3
    shop.model.answer = handing_in(findings=[])
    shop.push({"notes.txt": "Unrelated.\n"})
    assert shop.review()[0] == 3 and "F1 has had no test" in shop.summary
    shop.model.answer = script
    shop.push({"prices.py": code, "notes.txt": None})
    assert shop.review()[0] == 0
