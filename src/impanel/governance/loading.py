"""Loading a safety profile, an intent or an intent policy from a name, a file or text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PurePath

from impanel.domain.errors import ConfigError
from impanel.domain.text import did_you_mean, read_settings, read_settings_if_any
from impanel.governance.intent import IntentRecord
from impanel.governance.intent_policy import IntentPolicy
from impanel.governance.safety import BUILTIN_SAFETY_PROFILES, SafetyProfile
from impanel.governance.validation import parse_json_object, problems_of

INTENT_POLICY_FILE = ".github/intent-policy.json"


OBJECTIVE_MAPPING_FILE = ".github/objective-mapping.json"


def load_profile(name: str | Path) -> SafetyProfile:
    """Load a built-in profile or a YAML file. Built-ins win, so no file can impersonate one."""
    if isinstance(name, str) and name in BUILTIN_SAFETY_PROFILES:
        return BUILTIN_SAFETY_PROFILES[name]
    with _as_config_errors(name):
        if not name or not Path(name).exists():
            raise ConfigError(
                f"the safety profile {str(name)!r} is neither a file nor a built-in "
                f"({', '.join(BUILTIN_SAFETY_PROFILES)})"
                f"{did_you_mean(str(name), BUILTIN_SAFETY_PROFILES)}"
            )
        return SafetyProfile.from_yaml(name)


def load_intent(path: str | Path) -> IntentRecord:
    with _as_config_errors(path):
        return IntentRecord.model_validate(parse_json_object(read_settings(Path(path))))


@contextmanager
def _as_config_errors(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"{path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise ConfigError("\n".join(f"{path}: {line}" for line in problems_of(error))) from None


def parse_intent_policy(text: str, source: str = INTENT_POLICY_FILE) -> IntentPolicy:
    """Read either format. A malformed text raises nothing: it gives `errors` and no rules."""
    from impanel.governance import policy_files  # most repositories have none

    older = PurePath(source).name == PurePath(OBJECTIVE_MAPPING_FILE).name
    return policy_files.parse(text, source, older=older)


def find_intent_policy(read: Callable[[str], str | None]) -> IntentPolicy:
    """The policy of a repository, from a working tree or a revision alike.

    `read` gives the text at a path relative to the root, or None where there is no file.
    """
    for name in (INTENT_POLICY_FILE, OBJECTIVE_MAPPING_FILE):
        if (text := read(name)) is not None:
            return parse_intent_policy(text, name)
    return IntentPolicy()


def load_intent_policy(path: str | PathLike[str]) -> IntentPolicy:
    """Load a policy file, or the policy of the repository whose root is `path`."""
    place = Path(path)
    if place.is_dir():
        return find_intent_policy(lambda name: read_settings_if_any(place / name))
    text = read_settings_if_any(place)
    return IntentPolicy() if text is None else parse_intent_policy(text, str(place))
