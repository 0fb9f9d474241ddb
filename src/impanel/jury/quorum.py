"""Whether enough jurors read each shard."""

from collections.abc import Iterator, Sequence

from impanel.config import JuryConfig
from impanel.domain.text import count
from impanel.jury.review import ShardReview


def missing_quorum(readings: Sequence[ShardReview], config: JuryConfig) -> str | None:
    """Why these readings of one shard, one for each seated model, are too few."""
    valid = sum(reading.error is None for reading in readings)
    needed = config.ci.quorum_of(len(readings))
    if valid >= needed:
        return None
    return f"{valid} of {count(len(readings), 'juror')} gave a review, and the quorum is {needed}"


def panel_shortfalls(readings: Sequence[ShardReview], config: JuryConfig) -> list[str]:
    """Each floor that these readings miss, and then who failed; nothing if they meet them all."""
    quorum = missing_quorum(readings, config)
    gaps = [quorum] if quorum else list(_missing_voices(readings, config))
    return gaps and [*gaps, *(f"{it.juror} failed: {it.error}" for it in readings if it.error)]


def _missing_voices(readings: Sequence[ShardReview], config: JuryConfig) -> Iterator[str]:
    companies = {agent.name: agent.company for agent in config.agents}
    valid = [reading.juror for reading in readings if reading.error is None]
    vendors = len({companies[juror] for juror in valid})
    if vendors < config.required_vendors:
        yield f"{count(vendors, 'vendor')} gave a review; min_vendors is {config.required_vendors}"
    if len(valid) < config.ci.min_reviews:
        yield f"{count(len(valid), 'juror')} gave a review; min_reviews is {config.ci.min_reviews}"
