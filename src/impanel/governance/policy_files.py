"""The two file formats of an intent policy, which are those of GitHub's gh-aw."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StrictInt, ValidationError

from impanel.governance.execution import SCOPES, PolicyRule
from impanel.governance.intent_policy import IntentPolicy, Label
from impanel.governance.validation import FrozenModel, Word, parse_json_object, problems_of

Dimension = Literal["priority", "domain", "risk", "initiative"]


class _LabelEntry(FrozenModel):
    dimension: Dimension
    value: Annotated[Word, Field(min_length=1)]
    weight: StrictInt | None = None
    description: Word = ""


class _Scoring(FrozenModel):
    dimension: Dimension = "priority"
    strategy: Literal["max", "sum"] = "max"


class _Attribution(FrozenModel):
    multiple_roots: Literal["ambiguous", "first"] = "ambiguous"
    allow_artifact_label_fallback: StrictBool = True


class _PolicyFile(FrozenModel):
    version: Literal[1] = 1
    description: Word = ""
    labels: dict[str, _LabelEntry] = Field(default_factory=dict)
    scoring: _Scoring = _Scoring()
    attribution: _Attribution = _Attribution()
    rules: tuple[PolicyRule, ...] = ()


class _ObjectiveMapping(FrozenModel):
    label_to_value: dict[str, StrictInt] = Field(default_factory=dict)
    multi_label_logic: Literal["", "max", "sum", "first"] = "max"
    priority_labels: tuple[str, ...] = ()


def parse(text: str, source: str, *, older: bool) -> IntentPolicy:
    try:
        data = parse_json_object(text)
        data.pop("$schema", None)
        read = _from_mapping if older or "label_to_value" in data else _from_policy
        return read(data, source)
    except ValueError as error:
        return _malformed(source, problems_of(error))


def _malformed(source: str, problems: list[str]) -> IntentPolicy:
    return IntentPolicy(source, errors=tuple(f"{source}: {problem}" for problem in problems))


def _from_mapping(data: dict[str, Any], source: str) -> IntentPolicy:
    file = _ObjectiveMapping.model_validate(data)
    if problems := list(_label_problems("label_to_value", file.label_to_value)):
        return _malformed(source, problems)
    weights = {_key(name): weight for name, weight in file.label_to_value.items()}
    names = [*map(_key, file.priority_labels), *weights]
    labels = {name: Label(weight=weights[name]) for name in names if name in weights}
    return IntentPolicy(source, labels, "", file.multi_label_logic or "max")


def _from_policy(data: dict[str, Any], source: str) -> IntentPolicy:
    problems = list(_rule_problems(data.get("rules")))
    try:
        file = _PolicyFile.model_validate(data)
    except ValidationError as error:
        return _malformed(source, problems_of(error) + problems)
    if problems := [*_label_problems("labels", file.labels), *problems]:
        return _malformed(source, problems)
    return IntentPolicy(
        source,
        {_key(name): Label(it.dimension, it.value, it.weight) for name, it in file.labels.items()},
        file.scoring.dimension,
        file.scoring.strategy,
        file.attribution.allow_artifact_label_fallback,
        file.rules,
        warnings=tuple(f"{source}: {warning}" for warning in _warnings(file)),
    )


def _key(label: str) -> str:
    return label.strip().casefold()


def _label_problems(place: str, labels: Mapping[str, object]) -> Iterator[str]:
    meanings: dict[str, object] = {}
    for name, meaning in labels.items():
        if meanings.setdefault(_key(name), meaning) != meaning:
            yield f"{place}.{name}: is defined twice, since labels match in any letter case"


def _rule_problems(rules: object) -> Iterator[str]:
    """Errors in the rules that their schema does not catch, whatever else is wrong in the file."""
    ids: Counter[str] = Counter()
    for index, data in enumerate(rules if isinstance(rules, list) else ()):
        try:
            rule = PolicyRule.model_validate(data)
        except ValidationError:
            continue  # reported with the file's shape
        ids[rule.id] += 1
        if ids[rule.id] > 1:
            yield f"rules[{index}].id: {rule.id!r} is used twice"
        if "set" not in data:
            yield f"rules[{index}].set: is required"
        if rule.set.rule_ids:
            yield f"rules[{index}].set.rule_ids: cannot be set by a rule"
        for key, wanted in rule.when:
            if key in rule.when.model_fields_set and not wanted:
                yield f"rules[{index}].when.{key}: is empty; leave it out to match everything"
        yield from (f"rules[{index}].set.{problem}" for problem in rule.set.unknown_values())


def _warnings(file: _PolicyFile) -> Iterator[str]:
    if file.attribution.multiple_roots == "first":
        yield 'attribution.multiple_roots: "first" is not honoured; several roots are ambiguous'
    for index, rule in enumerate(file.rules):
        if rule.set.allowed_tools == []:
            yield (
                f"rules[{index}].set.allowed_tools: an empty list denies every tool, where gh-aw "
                "reads it as unrestricted; leave it out to allow all"
            )
        if rule.scope and rule.scope not in SCOPES:
            yield f"rules[{index}].scope: {rule.scope!r} is not one of {', '.join(SCOPES)}"
