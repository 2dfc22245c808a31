"""A model's name in a hub, and the file that describes it."""

import json
import re
from pathlib import Path
from typing import Any

from epijax import __version__
from epijax.data.errors import InputError
from epijax.data.hub.config import read_json
from epijax.data.hub.storage import replacing

FOLDER, SCHEMA = "model-metadata", "model-metadata-schema.json"
MODEL_ID = r"[A-Za-z0-9_]+-[A-Za-z0-9_]+"
BLANK = "FILL IN"
_LONGEST_ID = 100
_BLANKS = {"email": "fill.in@example.org", "uri": "https://example.org/fill-in"}
_CONFIRM = "# Confirm these, then delete this line: "
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_USUAL_FIELDS = {
    **dict.fromkeys(["team_name", "team_abbr", "model_name", "model_abbr"], _TEXT),
    "model_contributors": {"type": "array", "items": {"required": ["name", "affiliation", "email"]}},
    "license": {"enum": ["CC-BY-4.0"]},
    "designated_model": _FLAG,
    **dict.fromkeys(["data_inputs", "methods", "methods_long"], _TEXT),
    **dict.fromkeys(["ensemble_of_models", "ensemble_of_hub_models"], _FLAG),
}


def read_schema(path: Path) -> Any:
    """The hub's schema; where it has none, the fields that hubs usually ask for."""
    from jsonschema import Draft202012Validator, SchemaError

    if not path.exists():
        return {"properties": _USUAL_FIELDS, "required": list(_USUAL_FIELDS), "usual": True}
    try:
        Draft202012Validator.check_schema(schema := read_json(path))
    except SchemaError as error:
        raise InputError(f"{path}: is not a JSON schema ({error.message}). Fetch it again.") from None
    return schema


def require_model_id(model_id: str, schema: Any) -> None:
    """The name becomes a folder's, so nothing but the hubverse's pattern passes."""
    if not (isinstance(model_id, str) and re.fullmatch(MODEL_ID, model_id) and len(model_id) <= _LONGEST_ID):
        raise InputError(
            f"--hub-model is {str(model_id)[:_LONGEST_ID]!r}; expected TEAM-MODEL: two short names of "
            "letters, digits and underscores, with one hyphen between."
        )
    for fault in _faults(_names(model_id), schema, only=tuple(_names(model_id))):
        raise InputError(f"--hub-model does not suit the hub's {SCHEMA}: {fault}. Give another name.")


def find_file(folder: Path, model_id: str) -> Path:
    """The model's file, or where it would go."""
    paths = [folder / FOLDER / f"{model_id}.{suffix}" for suffix in ("yml", "yaml")]
    return next((path for path in paths if path.exists() or path.is_symlink()), paths[0])


def write_stub(path: Path, schema: Any, model: str, data: str) -> None:
    """The required fields: what is known of `model` and `data`, and otherwise a placeholder or a default."""
    import yaml

    known = _names(path.stem) | {
        "model_name": path.stem.partition("-")[2],
        "methods": f"The model {model}, fitted with epijax {__version__}.",
        "data_inputs": data,
        "ensemble_of_models": "+" in model or model == "ensemble",
        "ensemble_of_hub_models": False,
    }
    fields = schema.get("properties", {})
    wanted = [name for name in _names(path.stem) if name in fields] + schema.get("required", [])
    if {"team_abbr", "model_abbr"} <= set(wanted) and "model_id" not in schema.get("required", []):
        wanted = [name for name in wanted if name != "model_id"]  # Some hubs take one form or the other.
    ordered = [name for name in dict.fromkeys([*fields, *wanted]) if name in wanted]
    stub = {name: _example(name, fields.get(name, _TEXT), known) for name in ordered}
    chosen = [name for name, value in stub.items() if name not in known and not _is_blank(value)]
    header = f"{_CONFIRM}{', '.join(chosen)}\n" if chosen else ""
    with replacing(path) as draft:
        draft.write_text(
            header + yaml.safe_dump(stub, sort_keys=False, allow_unicode=True, width=100), "utf-8"
        )


def to_do(path: Path, schema: Any) -> list[str]:
    """What the file still needs before a pull request."""
    import yaml

    try:
        text = path.read_text("utf-8-sig")
        # Through JSON, so that a date is text, as it is to the hub.
        fields = json.loads(json.dumps(yaml.safe_load(text), default=str, skipkeys=True))
    except (OSError, ValueError, yaml.YAMLError) as error:
        return [f"correct it, as it is not YAML ({' '.join(str(error).split())})"]
    if not isinstance(fields, dict):
        return ["give it fields, as `name: value`"]
    blank = [name for name, value in fields.items() if _is_blank(value)]
    found = [f"fill in {', '.join(blank)}"] if blank else []
    found += [f"confirm {line[len(_CONFIRM) :]}" for line in text.splitlines() if line.startswith(_CONFIRM)]
    found += [
        f"set {key} to {name}" for key, name in _names(path.stem).items() if fields.get(key, name) != name
    ]
    return found + ([] if "usual" in schema else [f"correct {fault}" for fault in _faults(fields, schema)])


def _names(model_id: str) -> dict[str, Any]:
    team, _, model = model_id.partition("-")
    return {"team_abbr": team, "model_abbr": model, "model_id": model_id}


def _faults(fields: Any, schema: Any, only: tuple[str, ...] = ()) -> list[str]:
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        # An empty registry, so that no reference in the schema is fetched.
        errors = list(Draft202012Validator(schema, registry=Registry()).iter_errors(fields))
    except Unresolvable:
        return []
    places = [(".".join(map(str, error.path)), error.message) for error in errors]
    shown = [(place, why if len(why) < 200 else f"...{why[-100:]}") for place, why in places]
    return [f"{place or 'the fields'} ({why})" for place, why in shown if not only or place in only]


def _example(name: str, field: Any, known: dict[str, Any]) -> Any:
    field = field if isinstance(field, dict) else {}
    kind = field.get("type", "object" if "required" in field else "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if choices := field.get("enum"):
        return "CC-BY-4.0" if "CC-BY-4.0" in choices else choices[0]
    if kind == "object":
        inner = field.get("properties", {})
        return {key: _example(key, inner.get(key), known) for key in field.get("required", ())}
    if kind == "array":
        return [_example(name, field.get("items"), known)]
    if kind == "boolean":
        return known.get(name, False)
    if kind in ("integer", "number"):
        return field.get("minimum", 0)
    return known.get(name) or _BLANKS.get(field.get("format", name), BLANK)


def _is_blank(value: Any) -> bool:
    return any(blank in str(value) for blank in (BLANK, *_BLANKS.values()))
