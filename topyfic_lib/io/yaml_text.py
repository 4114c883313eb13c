"""YAML read as text, lists and mappings, so that `007`, `no` and `1e3` remain strings."""

from typing import Any

import yaml

from ..errors import InputError
from .files import PathLike
from .text import check_file_size, read_lines

MAX_DEPTH = 20
MAX_VALUES = 2_000_000
_NULL_SCALARS = ("", "~", "null", "Null", "NULL")


def read_yaml(path: PathLike, max_bytes: int = 50_000_000) -> dict[str, Any]:
    """Read a mapping. Anchors and ``<<`` merges work; a duplicate key is an error."""
    text = "".join(read_lines(check_file_size(path, max_bytes)))
    try:
        depth = 0
        for event in yaml.parse(text, yaml.BaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_DEPTH:
                raise InputError(f"{path} is nested deeper than the limit of {MAX_DEPTH}.")
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        problem = str(error).replace('in "<unicode string>", ', "at ")
        raise InputError(f"{path} is not valid YAML: {problem}") from None
    if not isinstance(root, yaml.MappingNode):
        raise InputError(f"{path} must hold `key: value` lines.")
    node_budget = iter(range(min(MAX_VALUES, 20 * len(text))))

    def convert_node(node: Any, level: int) -> Any:
        if level > MAX_DEPTH or next(node_budget, None) is None:
            raise InputError(f"{path} expands through its anchors beyond the size limit.")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in _NULL_SCALARS else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert_node(item, level + 1) for item in node.value]
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                line = key.start_mark.line + 1
                raise InputError(f"{path}, line {line}: this key occurs twice, or is not text.")
            mapping[key.value] = convert_node(value, level + 1)
        merge_sources = mapping.pop("<<", [])
        if not isinstance(merge_sources, list):
            merge_sources = [merge_sources]
        for base in merge_sources:
            if not isinstance(base, dict):
                raise InputError(f"{path}: `<<` must be followed by a mapping.")
            mapping = base | mapping
        return mapping

    return dict(convert_node(root, 0))
