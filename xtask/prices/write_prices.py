"""Prints the price table, from the installed release of pydantic's genai-prices. Run `cargo xtask prices`."""

import datetime
import importlib
import importlib.metadata
import json
import re
from collections.abc import Iterator
from typing import Any

# The makers' own list prices. Of two models with one name, the first counts.
PROVIDERS = ["anthropic", "openai", "google", "deepseek", "x-ai", "mistral", "moonshotai", "zai", "minimax"]
NOT_CHAT = re.compile(
    "embed|tts|transcribe|ocr|image|audio|realtime|voice|live|moderation|whisper|voxtral|^ft:"
)
RATES = {
    "input": "input_mtok",
    "cache_read": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "cache_write_1h": "cache_write_1h_mtok",
    "output": "output_mtok",
}
# Names that harnesses use, and that the source matches only by their start.
ALIASES = {"gemini-3.1-pro-preview": ["gemini-3.1-pro-preview-customtools"]}
FAST = [{"speed": "fast"}, {"service_tier": "priority"}]


def names(clause: Any) -> Iterator[str]:
    """Only whole names are kept, so that a misspelt one matches nothing."""
    for inner in getattr(clause, "or_", []) + getattr(clause, "and_", []):
        yield from names(inner)
    name = getattr(clause, "equals", None) or getattr(clause, "starts_with", "")
    if name[-1:].isalnum():
        yield name


def tiers(prices: Any) -> list[dict[str, Any]]:
    given = {name: rate for name, key in RATES.items() if (rate := getattr(prices, key, None)) is not None}

    def at(rate: Any, start: int) -> float:
        reached = [tier.price for tier in getattr(rate, "tiers", []) if tier.start <= start]
        return float(reached[-1] if reached else getattr(rate, "base", rate))

    starts = {0} | {tier.start for rate in given.values() for tier in getattr(rate, "tiers", [])}
    return [
        ({"above": start} if start else {}) | {name: at(rate, start) for name, rate in given.items()}
        for start in sorted(starts)
        if {"input", "output"} <= given.keys()
    ]


def first_day(priced: Any) -> str:
    return str(getattr(priced.constraint, "start_date", ""))


def rates(model: Any) -> list[dict[str, Any]]:
    """Oldest first, and then by size. Discounts by the time of day are left out."""
    if not isinstance(model.prices, list):
        return tiers(model.prices)
    periods = {first_day(period): tiers(period.prices) for period in reversed(model.prices)}
    found, last = [], None
    for day, period in sorted(periods.items()):
        found += [({"since": day} if day else {}) | tier for tier in period if period != last]
        last = period
    return found


def fast_factor(model: Any, standard: list[dict[str, Any]]) -> dict[str, float]:
    variants = [variant for variant in model.price_variants or [] if variant.when in FAST]
    fast = tiers(max(variants, key=first_day).prices) if variants else []
    latest = [rate for rate in standard if "above" not in rate][-1]
    return {"fast": round(fast[0]["input"] / latest["input"], 3)} if fast else {}


def main() -> None:
    providers = {provider.id: provider for provider in importlib.import_module("genai_prices.data").providers}
    source = f"genai-prices {importlib.metadata.version('genai-prices')}"
    rows: list[dict[str, Any]] = [{"source": source, "date": str(datetime.date.today())}]
    taken: set[str] = set()
    for model in (model for name in PROVIDERS for model in providers[name].models):
        given = [model.id, *names(model.match), *ALIASES.get(model.id, [])]
        known = [name for name in dict.fromkeys(given) if name not in taken]
        if model.id in known and not NOT_CHAT.search(model.id.lower()) and (standard := rates(model)):
            taken.update(known)
            rows.append({"names": known, "rates": standard} | fast_factor(model, standard))
    print("\n".join(json.dumps(row, separators=(",", ":")) for row in rows))


if __name__ == "__main__":
    main()
