"""The output of `impanel merge`: merged findings that belong to no review."""

from collections.abc import Collection, Sequence, Sized

from impanel.domain.findings import Case
from impanel.domain.text import count
from impanel.report import wording
from impanel.report.escaping import escape, one_line, to_json
from impanel.report.json_report import consensus
from impanel.report.options import Options


def render(cases: Sequence[Case], reviews: Collection[Sized], format: str, options: Options) -> str:
    if format == "json":
        return to_json({"consensus": consensus(cases)})
    given = count(sum(map(len, reviews)), "finding")
    agreed = sum(case.agreement > 1 for case in cases)
    merged = f"{len(cases)} after merging, {agreed} raised by two or more"
    headline = f"{given} from {count(len(reviews), 'reviewer')}: {merged}"
    most_agreed = sorted(cases, key=lambda case: -case.agreement)
    if format == "terminal":
        return _terminal(headline, most_agreed, options)
    lines = [f"# {headline}"]
    for case in most_agreed:
        lines += ["", f"- {case.id} **{case.severity}**: {escape(case.representative.claim)}"]
        lines += [f"  - {escape(text)}" for text in (_origin(case), *_other_claims(case))]
    return "\n".join(lines) + "\n"


def _terminal(headline: str, cases: Sequence[Case], options: Options) -> str:
    from rich.text import Text

    from impanel.report.terminal import Page

    page = Page(options)
    page.prose(Text(headline, "bold"))
    for case in cases:
        claim = Text(one_line(case.representative.claim), "bold")
        page.gap()
        page.prose(Text.assemble(f"{case.severity}[{case.id}]: ", claim))
        page.prose(Text(one_line(_origin(case)), "cyan"), "  ")
        for other in _other_claims(case):
            page.prose(Text(one_line(other), "dim"), "  • ")
    return page.text()


def _origin(case: Case) -> str:
    parts = (wording.location(case.representative), f"raised by {', '.join(case.reviewers)}")
    return " · ".join(filter(None, parts))


def _other_claims(case: Case) -> list[str]:
    first = case.representative
    claims = [f"{it.reviewer}: {it.claim}" for it in case.findings if it.claim != first.claim]
    places = [f"also at {it.place}" for it in case.findings if it.file and it.place != first.place]
    return list(dict.fromkeys([*claims, *places]))
