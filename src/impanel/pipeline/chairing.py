"""The seed and the chair of a review, worked out alike for its estimate and for its run."""

from impanel.config import ROTATE
from impanel.journal import digest
from impanel.jury.chair import choose_chair
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.resolve import ResolvedConfig


def seed_and_chair(terms: ResolvedConfig, material: ReviewInput) -> tuple[int, str | None]:
    """The default seed comes from the content, so that the same change makes the same requests.

    The chair is replaced only if it fails, or is benched and no grave finding brings it in.
    """
    config, seed = terms.config, terms.config.seed
    if seed is None:
        seed = int(digest([shard.text for shard in material.shards])[:8], 16)
    models = [agent.name for agent in config.enabled_agents if agent.is_model]
    reviewers = [name for name in models if name not in terms.benched]
    candidates = reviewers if config.chair == ROTATE else [*reviewers, *terms.benched]
    return seed, choose_chair(config, candidates, reviewers, seed)
