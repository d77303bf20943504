"""Resolving a system file and the options of a run to a graph of outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import fields

from segment.core.config import MethodConfig
from segment.core.errors import InputError, make_unknown_name_error
from segment.core.stages import (
    AUDIO,
    CLUSTERING_STAGE,
    ROLE_STAGES,
    USER_BOUNDARIES,
    USER_FEATURES,
    USER_INPUT_OPTIONS,
    USER_TRANSCRIPTS,
)
from segment.features.config import ExternalConfig, MfccConfig, PretrainedConfig
from segment.pipeline.graph import Node, System
from segment.pipeline.settings import Settings
from segment.pipeline.system_files import (
    SECTION_NAMES,
    Sections,
    find_config_type,
    parse_config,
    read_system_file,
)
from segment.segmentation.config import GivenConfig
from segment.vq.config import BisectingConfig

_DEFAULT_METHODS = {"features": MfccConfig.method_name, "vq": BisectingConfig.method_name}
_ROLE_SECTIONS = {"feats": "features", "cut_feats": "cut_features", "cut_vq": "vq"}


def resolve_systems(settings: Settings, *, has_audio: bool = True) -> list[System]:
    """Return the systems of a run."""
    return [SystemResolver(name, settings, has_audio).system for name in settings.systems]


def find_unused_overrides(settings: Settings, *, has_audio: bool) -> list[str]:
    """Return the --set keys that apply to none of the run's systems."""
    resolvers = [SystemResolver(name, settings, has_audio) for name in settings.systems]
    return [
        key for key in settings.overrides if not any(each.accepts_key(key) for each in resolvers)
    ]


def validate_overrides(settings: Settings, keys: Iterable[str]) -> None:
    """Refuse invalid systems, and those of the --set `keys` that would change nothing."""
    resolvers = [
        SystemResolver(name, settings, has_audio)
        for has_audio in ((True, False) if settings.feats else (True,))
        for name in settings.systems
    ]
    for key in keys:
        system_name, _, option_key = key.rpartition(":")
        if system_name and system_name not in settings.systems:
            raise make_unknown_name_error("system among --systems", system_name, settings.systems)
        if any(resolver.accepts_key(key) for resolver in resolvers):
            continue
        scope = [each for each in resolvers if system_name in ("", each.name)]
        known_keys = [known for resolver in scope for known in resolver.list_keys()]
        section_name = option_key.partition(".")[0]
        if section_name in SECTION_NAMES and not any(
            section_name in r.used_sections for r in scope
        ):
            names = system_name or " and ".join(settings.systems)
            raise InputError(f"--set {key}: {names} has no {section_name} to change")
        raise make_unknown_name_error("key", option_key, known_keys)


def find_missing_user_input(
    config: MethodConfig, settings: Settings, has_audio: bool
) -> str | None:
    """Return the name of a user input that `config` reads and the run lacks, or None."""
    available = {
        AUDIO: has_audio,
        USER_FEATURES: settings.feats,
        USER_BOUNDARIES: settings.boundaries,
        USER_TRANSCRIPTS: settings.transcripts or settings.decisions.text_digest,
    }
    return next((name for name in config.get_input_names() if not available.get(name, True)), None)


class SystemResolver:
    """Applies a run's options to one system file, and connects each method to its inputs.

    Attributes
    ----------
    system
        The resulting graph.
    used_sections
        The final values of the sections that the graph was built from.
    """

    def __init__(
        self, name: str, settings: Settings, has_audio: bool, dependants: tuple[str, ...] = ()
    ) -> None:
        """`dependants` are the systems that take their candidates from this one."""
        self.name, self._settings, self._has_audio = name, settings, has_audio
        self.file = read_system_file(name)
        self._sections = {section: dict(values) for section, values in self.file.sections.items()}
        self._overrides = {
            option_key: value
            for scope in ("", name)  # a system's own setting takes precedence over a general one
            for key, value in settings.overrides.items()
            for system_name, _, option_key in [key.rpartition(":")]
            if system_name == scope
        }
        self._notes: list[str] = []
        self.used_sections: Sections = {}
        self._nodes = self._resolve_candidates(dependants)
        try:
            self._apply_settings()
            self._build_graph()
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        self.system = System.from_nodes(name, self._nodes, tuple(self._notes))

    def list_keys(self) -> list[str]:
        """Return every key that --set can change."""
        keys = ["segmentation.candidates"]
        for section_name, values in self.used_sections.items():
            option_names = _list_option_names(section_name, values)
            keys += [f"{section_name}.{name}" for name in ("method", *option_names)]
        return keys

    def accepts_key(self, key: str) -> bool:
        """Return whether the --set `key` is about this system, and about a method that it uses."""
        system_name, _, option_key = key.rpartition(":")
        return system_name in ("", self.name) and option_key in self.list_keys()

    def matches_user_keys(self, nodes: Mapping[str, Node]) -> bool:
        """Return whether `nodes`, by role, have this system's methods and the options that the user wrote."""
        for role in nodes.keys() & self._nodes.keys():
            config, other = self._nodes[role].config, nodes[role].config
            section_name = _ROLE_SECTIONS.get(role, role)
            names = [
                option.name
                for option in fields(config)
                if (section_name, option.name) in self.file.user_keys
            ]
            if type(config) is not type(other) or any(
                getattr(config, name) != getattr(other, name) for name in names
            ):
                return False
        return True

    def _resolve_candidates(self, dependants: tuple[str, ...]) -> dict[str, Node]:
        """Return the nodes of stages 3 and 4 of the system named by segmentation.candidates."""
        own_value = self._sections.get("segmentation", {}).get("candidates")
        source_name = self._overrides.get("segmentation.candidates", own_value)
        if not source_name or self._settings.boundaries:
            return {}
        if source_name in (dependants := (*dependants, self.name)):
            raise InputError(
                f"{self.name}: segmentation.candidates leads back to {source_name}; name another system"
            )
        nodes = SystemResolver(
            source_name, self._settings, self._has_audio, dependants
        ).system.nodes
        return {role: nodes[role] for role in ("boundariness", "segmentation") if role in nodes}

    def _apply_settings(self) -> None:
        """Change the sections as --feats, --pretrained, --boundaries, --set and the corpus require."""
        settings, sections = self._settings, self._sections
        for section_name, method_name in _DEFAULT_METHODS.items():
            sections.setdefault(section_name, {"method": method_name})
        own_features = sections["features"]
        if settings.feats:
            sections["features"] = {"method": ExternalConfig.method_name}
        elif settings.pretrained:
            choice = {"method": PretrainedConfig.method_name, "model": settings.pretrained}
            is_own_model = choice.items() <= own_features.items()  # which keeps its layer
            sections["features"] = (own_features if is_own_model else {}) | choice
        if (
            settings.layer is not None
            and sections["features"]["method"] == PretrainedConfig.method_name
        ):
            sections["features"] = sections["features"] | {"layer": str(settings.layer)}
        if settings.boundaries:
            sections["segmentation"] = {"method": GivenConfig.method_name}
        elif not self._has_audio:
            self._notes.append("there is no audio, so boundaries are found on the features")
        if not self._has_audio:
            sections.pop("cut_features", None)
            for config_type in self._list_config_types():
                if not settings.boundaries or config_type.stage == CLUSTERING_STAGE:
                    options = sections.get(config_type.stage.name, {})
                    sections |= config_type.get_sections_without_audio(options)
        for section_name in SECTION_NAMES:
            if section_name != "cut_features":
                self._apply_overrides(section_name)
        for config_type in self._list_config_types():
            for section_name, method_name in config_type.required_methods.items():
                sections.setdefault(section_name, {"method": method_name})
            if settings.boundaries:
                section_name = config_type.stage.name
                sections[section_name] = {
                    **config_type.defaults_with_user_boundaries,
                    **sections[section_name],
                }
        # Boundaries stay on the system's own features, unless those are costly and were replaced.
        is_replaced = settings.feats or settings.pretrained
        if (
            is_replaced
            and self._has_audio
            and own_features["method"] != PretrainedConfig.method_name
        ):
            sections.setdefault("cut_features", own_features)
        self._apply_overrides("cut_features")

    def _list_config_types(self) -> list[type[MethodConfig]]:
        return [
            find_config_type(section_name, values)
            for section_name, values in self._sections.items()
            if "method" in values
        ]

    def _apply_overrides(self, section_name: str) -> None:
        """Apply --set to one section. A section whose method changes starts from its defaults."""
        values = self._sections.get(section_name, {})
        method_name = self._overrides.get(f"{section_name}.method", values.get("method"))
        if method_name is None:
            return
        if method_name != values.get("method"):
            values = {"method": method_name}
        keys = {name: f"{section_name}.{name}" for name in _list_option_names(section_name, values)}
        overrides = {
            name: self._overrides[key] for name, key in keys.items() if key in self._overrides
        }
        self._sections[section_name] = values | overrides

    def _build_graph(self) -> None:
        nodes = self._nodes
        self._build_node("clustering")
        if "boundariness" in nodes:  # which may be another system's
            inputs = nodes["boundariness"].inputs
            nodes |= {role: node for role, node in inputs.items() if role.startswith("cut_")}
        for node in list(nodes.values()):
            self._validate_required_methods(node.config)
            if self._settings.boundaries and node.config.user_boundaries_note:
                self._notes.append(node.config.user_boundaries_note)
        for role in "feats", "vq":
            cut_node = nodes.get(f"cut_{role}")
            if role in nodes and cut_node and cut_node.name == nodes[role].name:
                del nodes[f"cut_{role}"]

    def _build_node(self, role: str) -> Node:
        if role == "cut_feats" and "cut_features" not in self._sections:
            return self._build_node("feats")
        if role in self._nodes:
            return self._nodes[role]
        section_name = _ROLE_SECTIONS.get(role, role)
        config = parse_config(section_name, self._sections.get(section_name, {}))
        if missing_input := find_missing_user_input(config, self._settings, self._has_audio):
            requirement = USER_INPUT_OPTIONS.get(missing_input, "audio, which the corpus lacks")
            if missing_input == USER_TRANSCRIPTS:
                requirement += ", or decisions with typed transcripts or confirmed, named words"
            raise InputError(f"{section_name} needs {requirement}")
        inputs = {
            name: self._build_node(f"cut_{name}" if role == "cut_vq" else name)
            for name in _list_input_roles(config)
        }
        config.validate_inputs({name: node.config for name, node in inputs.items()})
        self._nodes[role] = Node(config, self._settings.seed if config.uses_seed else None, inputs)
        self.used_sections[section_name] = self._sections[section_name]
        return self._nodes[role]

    def _validate_required_methods(self, config: MethodConfig) -> None:
        for section_name, method_name in config.required_methods.items():
            role = next((r for r, s in _ROLE_SECTIONS.items() if s == section_name), section_name)
            if role in self._nodes and self._nodes[role].config.method_name != method_name:
                has_boundaries = role == "segmentation" and self._settings.boundaries
                raise InputError(
                    f"the {config.stage.name} method '{config.method_name}' only works with the "
                    f"{section_name} method '{method_name}'"
                    + (", and so not with --boundaries" if has_boundaries else "")
                )


def _list_option_names(section_name: str, values: Mapping[str, str]) -> list[str]:
    return [option.name for option in fields(find_config_type(section_name, values))]


def _list_input_roles(config: MethodConfig) -> list[str]:
    """Return the inputs of `config` that are earlier outputs, refusing any unknown input."""
    roles = [role for role, stage in ROLE_STAGES.items() if stage < config.stage]
    for name in config.get_input_names():
        if name not in (*roles, AUDIO, *USER_INPUT_OPTIONS):
            raise make_unknown_name_error(f"input of {config.method_name}", name, [*roles, AUDIO])
    return [name for name in config.get_input_names() if name in roles]
