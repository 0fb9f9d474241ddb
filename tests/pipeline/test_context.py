import pytest

from impanel.config import JuryConfig, config_hash
from impanel.config.loading import parse
from impanel.config.overriding import override
from impanel.config.tightening import tighten
from impanel.config.writing import as_tables
from tests.support.court import raised_by
from tests.support.secrets import GITHUB_TOKEN

REPO = 'context.mode = "repo"'
STEPS = "".join(f"    step_{n} = advance({n})\n" for n in range(12))
PRICES = f'def gross_price(order):\n    log("{GITHUB_TOKEN}")\n{STEPS}    return order.net * RATE\n'
BUG = {"severity": "major", "file": "prices.py", "line": 15, "quote": "return order.net / RATE"}


@pytest.fixture
def shop(court):
    court.repo.commit(
        {
            "prices.py": PRICES,
            "till.py": "def checkout(basket):\n    return pay(gross_price(basket))\n",
            "mail.py": "def receipt(sale):\n    return send(gross_price(sale))\n",
        }
    )
    court.repo.commit({"prices.py": PRICES.replace("* RATE", "/ RATE")})
    return court


def test_a_hunk_is_widened_and_redacted_and_the_context_does_not_repeat_it(shop):
    shop.seat(raised_by("abc", [{**BUG, "claim": "It divides"}]), REPO)

    report = shop.review()

    sent = shop.model.calls[0].text
    assert "@@ -1,15 +1,15 @@\n def gross_price(order):" in sent
    assert sent.count("step_0 ") == 1
    assert GITHUB_TOKEN not in shop.sent()
    assert [each["line"] for each in report["findings"]] == [15]


@pytest.mark.parametrize(
    "settings",
    [
        'context.mode = "diff-only"',
        'context.mode = "expanded"',
        f"{REPO}\ncontext.budget = 0",
        f"{REPO}\ndiff.max_bytes = 350",
    ],
)
def test_the_mode_the_budget_and_the_size_limit_keep_a_hunk_as_it_is(shop, settings):
    shop.seat(raised_by(""), settings)
    shop.review()
    assert "@@ -12,4 +12,4 @@" in shop.sent("review")


def test_a_budget_that_is_set_to_the_default_is_kept_and_hashed_as_before():
    unset = JuryConfig()
    written, _ = parse({"jury": {"context": {"budget": 8000}}}, needs_agents=False)
    overridden = override(unset, {"context.budget": 8000})

    assert written.context.has_budget
    assert overridden.context.has_budget
    assert config_hash(overridden) == config_hash(unset)
    assert as_tables(unset)["jury"]["context"]["budget"] is None
    assert not tighten(unset, {"jury": {"context": {"budget": 9000}}}).context.has_budget


def test_reviewers_get_numbered_lines_and_the_verifier_those_that_a_finding_names(shop):
    shop.seat(raised_by("a", [{**BUG, "claim": "So `checkout` charges too little"}]), REPO)

    shop.review()

    excerpt = "till.py\n… uses `gross_price`, whose body changed\n1 def checkout(basket):\n2     "
    assert excerpt in shop.sent("review")
    assert excerpt in shop.sent("verify")
    assert "def receipt" in shop.sent("review")
    assert "def receipt" not in shop.sent("verify")


def test_reviewers_and_the_verifier_are_told_of_an_undefined_name(shop):
    shop.repo.commit({"refund.py": "def refund(sale):\n    return sale.net_amount()\n"})
    bug = {**BUG, "file": "refund.py", "line": 2, "quote": "sale.net_amount()", "claim": "Fails"}
    shop.seat(raised_by("a", [bug]), REPO)

    shop.review()

    for phase in ("review", "verify"):
        assert "refund.py:2 uses `net_amount`, which is defined nowhere" in shop.sent(phase)
