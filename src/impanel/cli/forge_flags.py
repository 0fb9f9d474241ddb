"""The flags that name a pull request or an issue, and say what to post there."""

from dataclasses import dataclass, fields
from functools import partial

import click

from impanel.cli.options import bundle, take

pr_option = click.option("--pr", metavar="N|URL", help="A pull request, or a merge request.")
issue_option = click.option("--issue", metavar="N|URL", help="An issue.")
repo_option = click.option(
    "--repo", metavar="OWNER/NAME", help="The repository, or its URL. Default: this one."
)
_POSTING = (
    click.option(
        "--post-summary", "--post", is_flag=True, help="Post one summary, and the commit status."
    ),
    click.option("--post-inline", is_flag=True, help="Also comment beside the code."),
    click.option("--post-progress", is_flag=True, help="Also show each phase in the summary."),
    click.option(
        "--post-mode",
        type=click.Choice(["single", "phased"]),
        help="phased adds a comment for the reviews, and one for the debate.",
    ),
    click.option("--post-marker", is_flag=True, help="Post only what --incremental needs."),
    click.option("--label", is_flag=True, help="Add labels for effort, risk and security."),
    click.option("--dry-run", is_flag=True, help="Print what would be posted; write nothing."),
)
_INCREMENTAL = click.option(
    "--incremental", is_flag=True, help="Review only what is new since the last posted review."
)


@dataclass(frozen=True)
class ForgeFlags:
    pr: str | None = None
    issue: str | None = None
    repo: str | None = None
    post_summary: bool = False
    post_inline: bool = False
    post_progress: bool = False
    post_mode: str | None = None
    post_marker: bool = False
    label: bool = False
    dry_run: bool = False
    incremental: bool = False

    @property
    def given(self) -> list[str]:
        used = (field.name for field in fields(self) if getattr(self, field.name) != field.default)
        return [f"--{name.replace('_', '-')}" for name in used]

    @property
    def beside_another_change(self) -> str:
        if self.pr is None and self.issue is None:
            return f"{self.given[0]} needs --pr or --issue"
        return f"{self.given[0]} names what to review, so no other change can be named"


_PUBLISHING = (pr_option, issue_option, repo_option, *_POSTING)
publish_options = bundle("forge_flags", _PUBLISHING, partial(take, ForgeFlags))
forge_options = bundle("forge_flags", (*_PUBLISHING, _INCREMENTAL), partial(take, ForgeFlags))
