"""Usage: validate_firecracker.py API_YAML < CONFIGURATION

Prints "valid" or "invalid: why". Like Firecracker itself, it refuses a key that the API does not define.
"""
import json
import sys
from pathlib import Path

import jsonschema
import yaml


def main() -> None:
    definitions = yaml.safe_load(Path(sys.argv[1]).read_text(encoding="utf-8"))["definitions"]
    for definition in definitions.values():
        definition.setdefault("additionalProperties", False)
    schema = {"$ref": "#/definitions/FullVmConfiguration", "definitions": definitions}
    error = next(jsonschema.Draft4Validator(schema).iter_errors(json.load(sys.stdin)), None)
    print("valid" if error is None else f"invalid: {error.message}")


main()
