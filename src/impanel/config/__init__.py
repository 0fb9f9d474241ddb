"""jury.toml: its keys, validation and hash, where it is found, and when it is trusted."""

from impanel.config.guidance import Guidance, SeverityOverride
from impanel.config.loading import (
    DEFAULT_CONFIG,
    config_hash,
    detected_config,
    load_config,
    load_raw_config,
    validate_config,
)
from impanel.config.model import (
    ROTATE,
    ActionConfig,
    AgentSpec,
    CiConfig,
    ContextConfig,
    DiffConfig,
    GuardConfig,
    JuryConfig,
    OutputConfig,
    PathConfig,
    PostConfig,
    Price,
    ProofConfig,
    is_loopback,
)
from impanel.config.settings import Settings, load_settings, user_config_path
from impanel.config.settings_files import MergeBase
from impanel.config.tightening import ignored_keys, repository_config, tighten
from impanel.config.trust import TrustRequest
from impanel.config.vendors import VENDORS, Vendor, VendorKind
from impanel.domain.errors import ConfigError

__all__ = [
    "DEFAULT_CONFIG",
    "ROTATE",
    "VENDORS",
    "ActionConfig",
    "AgentSpec",
    "CiConfig",
    "ConfigError",
    "ContextConfig",
    "DiffConfig",
    "GuardConfig",
    "Guidance",
    "JuryConfig",
    "MergeBase",
    "OutputConfig",
    "PathConfig",
    "PostConfig",
    "Price",
    "ProofConfig",
    "Settings",
    "SeverityOverride",
    "TrustRequest",
    "Vendor",
    "VendorKind",
    "config_hash",
    "detected_config",
    "ignored_keys",
    "is_loopback",
    "load_config",
    "load_raw_config",
    "load_settings",
    "repository_config",
    "tighten",
    "user_config_path",
    "validate_config",
]
