"""What a pull request or an issue is linked to, as candidates for its intent."""

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from impanel.forges.base import Forge
from impanel.forges.model import Issue, Item, Links, Refused
from impanel.pulls.labels import by_people

if TYPE_CHECKING:
    from impanel.governance import Candidate

_MOST_REFERENCES = 10
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_REFERENCE = re.compile(
    r"(?P<closes>\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? {1,9})?(?<![\w&/.:-])"
    r"(?:(?P<repo>[\w.-]{1,99}/[\w./-]{1,200})?#|(?P<url>https?://\S{1,300}?)(?:/-)?/issues/)"
    r"(?P<number>[1-9][0-9]{0,8})\b",
    re.IGNORECASE,
)


def intent_candidates(forge: Forge, item: Item, note: Callable[[str], None]) -> list["Candidate"]:
    """For `governance.attribute`. What cannot be read is a candidate without labels: it maps to
    nothing, and keeps a weaker source from standing in for it."""
    from impanel.governance import Candidate, IntentSource

    try:
        links = forge.links(item)
    except Refused as refusal:
        note(f"Linked issues were taken from the text alone. {refusal}.")
        links = None
    found = links or Links()
    closing = list(found.closing)
    referenced: list[Issue] = []
    if not closing and not isinstance(item, Issue):
        for issue, closes in _mentioned(forge, item, note):
            (closing if closes and links is None else referenced).append(issue)
    issues = [
        *((IntentSource.CLOSING_ISSUE, issue) for issue in closing),
        *((IntentSource.PARENT_ISSUE, issue) for issue in [found.parent] if issue),
        *((IntentSource.REFERENCED_ISSUE, issue) for issue in referenced),
    ]
    is_issue = isinstance(item, Issue)
    own = IntentSource.ISSUE_LABELS if is_issue else IntentSource.PULL_REQUEST_LABELS
    return [
        *(Candidate(source, issue.labels, issue.url) for source, issue in issues),
        *(Candidate(IntentSource.PROJECT, [title]) for title in found.projects),
        *(Candidate(IntentSource.MILESTONE, [title]) for title in [item.milestone] if title),
        Candidate(own, by_people(item.labels), item.url),
    ]


def _mentioned(
    forge: Forge, item: Item, note: Callable[[str], None]
) -> Iterator[tuple[Issue, bool]]:
    """Each issue that the text names, and whether it says that it closes it."""
    named: dict[tuple[str, int], bool] = {}
    for found in _REFERENCE.finditer(_HIDDEN.sub(" ", f"{item.title}\n{item.body}")):
        home = found["url"] or f"{forge.server.web}/{found['repo'] or forge.repository}"
        key = (home.casefold(), int(found["number"]))
        named[key] = named.get(key, False) or bool(found["closes"])
    for (home, number), closes in sorted(named.items(), key=lambda it: not it[1])[
        :_MOST_REFERENCES
    ]:
        unread = Issue(number=number, url=f"{home}/issues/{number}")
        try:  # anyone can label an issue in a repository of their own
            yield forge.issue(number) if home == forge.url.casefold() else unread, closes
        except Refused as refusal:
            if refusal.status != 404:  # which is a pull request, or a number that is no issue's
                note(f"Issue {number} could not be read. {refusal}.")
                yield unread, closes
