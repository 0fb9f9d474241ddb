"""A project with a real regression, and a scripted verifier that hands in tests."""

import json

from tests.support.scripted_model import Reply, agreeable

ON = 'context.mode = "repo"\nproof.enabled = true'
BEFORE = {"prices.py": "def mean(prices):\n    return sum(prices) / len(prices) if prices else 0\n"}
AFTER = {"prices.py": "def mean(prices):\n    return sum(prices) / len(prices)\n"}
BUG = {
    "severity": "major",
    "file": "prices.py",
    "line": 2,
    "quote": "return sum(prices) / len(prices)",
    "claim": "An empty list now divides by zero",
    "evidence": "mean([]) raises ZeroDivisionError",
}
PATH = "test_mean.py"


def asserting(condition):
    return f"import prices\n\n\ndef test_mean():\n    assert {condition}\n"


SHOWS_IT = asserting("prices.mean([]) == 0")
ALWAYS_PASSES = asserting("prices.mean([1, 3]) == 2")
NEVER_PASSES = asserting("prices.mean([1, 3]) == 5")


def handing_in(*tests, path=PATH, findings=(BUG,), status="verified"):
    """A script whose verifier tries these tests on its first finding, one in each turn."""

    def script(call):
        tried = len(call.tool_results)
        if "run_proof" in call.tools and tried < len(tests):
            given = {"finding": call.finding_ids[0], "path": path, "content": tests[tried]}
            return Reply(tool_calls=(("run_proof", given),))
        reply = agreeable(call, list(findings), status)
        if call.phase != "verify":
            return reply
        verdict = "REQUEST CHANGES" if status == "verified" else "COMMENT"
        return Reply(json.dumps(json.loads(reply.text) | {"verdict": verdict, "summary": "See."}))

    return script
