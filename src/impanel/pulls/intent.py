"""Finding the intent of a pull request or an issue in its links, milestone and labels."""

import re
from collections.abc import Callable, Iterator

from impanel.forges.base import Forge
from impanel.forges.model import Issue, Item, Links, Refused
from impanel.governance import Candidate, IntentSource
from impanel.pulls.labels import by_people

_MOST_REFERENCES = 10
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)
_REFERENCE = re.compile(
    r"(?P<closes>\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? {1,9})?(?<![\w&/.:-])"
    r"(?:(?P<repo>[\w.-]{1,99}/[\w./-]{1,200})?#|(?P<url>https?://\S{1,300}?)(?:/-)?/issues/)"
    r"(?P<number>[1-9][0-9]{0,8})\b",
    re.IGNORECASE,
)


def intent_candidates(forge: Forge, item: Item, note: Callable[[str], None]) -> list[Candidate]:
    """List the sources of an item's intent, for `governance.attribute`.

    An unreadable issue is a candidate without labels, so that no weaker source takes its place.
    """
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
    candidates = [Candidate(IntentSource.CLOSING_ISSUE, it.labels, it.url) for it in closing]
    if parent := found.parent:
        candidates.append(Candidate(IntentSource.PARENT_ISSUE, parent.labels, parent.url))
    candidates += [Candidate(IntentSource.REFERENCED_ISSUE, it.labels, it.url) for it in referenced]
    candidates += [Candidate(IntentSource.PROJECT, [title]) for title in found.projects]
    if item.milestone:
        candidates.append(Candidate(IntentSource.MILESTONE, [item.milestone]))
    own = IntentSource.ISSUE_LABELS if isinstance(item, Issue) else IntentSource.PULL_REQUEST_LABELS
    return [*candidates, Candidate(own, by_people(item.labels), item.url)]


def _mentioned(
    forge: Forge, item: Item, note: Callable[[str], None]
) -> Iterator[tuple[Issue, bool]]:
    """Each issue that the text names, and whether it says that it closes it."""
    named: dict[tuple[str, int], bool] = {}
    for found in _REFERENCE.finditer(_HIDDEN.sub(" ", f"{item.title}\n{item.body}")):
        home = found["url"] or f"{forge.server.web}/{found['repo'] or forge.repository}"
        key = (home.casefold(), int(found["number"]))
        named[key] = named.get(key, False) or bool(found["closes"])
    closing_first = sorted(named.items(), key=lambda it: not it[1])
    for (home, number), closes in closing_first[:_MOST_REFERENCES]:
        unread = Issue(number=number, url=f"{home}/issues/{number}")
        try:  # anyone can label an issue in a repository of their own
            yield forge.issue(number) if home == forge.url.casefold() else unread, closes
        except Refused as refusal:
            if refusal.status != 404:  # a 404 is a pull request, or a number that no issue has
                note(f"Issue {number} could not be read. {refusal}.")
                yield unread, closes
