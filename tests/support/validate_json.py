"""Usage: validate_json.py SCHEMA FILE...

Checks SCHEMA against its metaschema, then prints "valid" or "invalid: why" for each JSON or TOML file.
"""
import json
import sys
import tomllib
from pathlib import Path

import jsonschema


def main() -> None:
    schema = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    validator = jsonschema.validators.validator_for(schema)
    validator.check_schema(schema)
    for name in sys.argv[2:]:
        text = Path(name).read_text(encoding="utf-8")
        document = tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
        error = next(validator(schema, format_checker=jsonschema.FormatChecker()).iter_errors(document), None)
        print("valid" if error is None else f"invalid: {error.message}")


main()
