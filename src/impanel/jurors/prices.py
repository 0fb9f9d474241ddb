"""What tokens cost, in USD: by the agent's own `price`, or by the offline table of genai-prices."""

from dataclasses import dataclass
from decimal import Decimal

from impanel.config import Price
from impanel.domain.calls import BYTES_PER_TOKEN

_MILLION = 1_000_000


@dataclass(frozen=True, slots=True)
class Tokens:
    """Token counts. `input` includes cache reads and writes; `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @classmethod
    def estimated(cls, sent: int, received: int) -> "Tokens":
        """Estimate tokens from bytes, so that a juror that reports none does not look free."""
        return cls(sent // BYTES_PER_TOKEN, received // BYTES_PER_TOKEN)


@dataclass(frozen=True, slots=True)
class FlatPrice:
    price: Price

    def cost(self, tokens: Tokens) -> Decimal:
        return (tokens.input * self.price.input + tokens.output * self.price.output) / _MILLION


FREE = FlatPrice(Price(Decimal(0), Decimal(0)))


@dataclass(frozen=True, slots=True)
class ListedPrice:
    """A model's price in genai-prices, found by the provider's id or else by the server's URL."""

    model: str
    provider: str | None = None
    url: str | None = None

    def cost(self, tokens: Tokens) -> Decimal | None:
        import genai_prices

        read = min(tokens.cache_read, tokens.input)  # a server's counts need not add up
        usage = genai_prices.Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=read,
            cache_write_tokens=min(tokens.cache_write, tokens.input - read),
        )
        try:
            if self.provider:
                found = genai_prices.calc_price(usage, self.model, provider_id=self.provider)
            else:
                found = genai_prices.calc_price(usage, self.model, provider_api_url=self.url)
        except LookupError:
            return None
        return found.total_price


Pricing = FlatPrice | ListedPrice  # `cost` gives None where no price is known


def max_cost(pricing: Pricing, input: int, output: int) -> Decimal | None:
    """The most that so many tokens can cost: writing to a cache can be dearer than plain input."""
    plain = pricing.cost(Tokens(input, output))
    written = pricing.cost(Tokens(input, output, cache_write=input))
    return None if plain is None or written is None else max(plain, written)
