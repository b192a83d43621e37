"""Usage: run_action.py FOLDER [inputs.NAME=VALUE | github.NAME=VALUE]...

Runs the steps of the composite action in FOLDER as GitHub's runner does, in the current folder. Prints the log, and
leaves `summary` and `outputs` in $RUNNER_TEMP. Syntax that it does not know is an error.
"""
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

folder = Path(sys.argv[1]).resolve()
action = yaml.safe_load((folder / "action.yml").read_text())
context = dict(argument.split("=", 1) for argument in sys.argv[2:])
temporary = Path(os.environ["RUNNER_TEMP"])


def evaluate(expression):
    if " || " in expression:
        return next(filter(None, map(evaluate, expression.split(" || "))), "")
    if expression.endswith(" == ''"):
        return evaluate(expression[:-6]) == ""
    assert re.fullmatch(r"(inputs|github|steps)(\.[\w-]+)+", expression), expression
    return context[expression] if expression.startswith("inputs.") else context.get(expression, "")


def expand(text):
    return re.sub(r"\$\{\{ (.*?) \}\}", lambda match: evaluate(match[1]), text)


assert action["runs"]["using"] == "composite"
assert all(name[7:] in action["inputs"] for name in context if name.startswith("inputs."))
for name, declaration in action["inputs"].items():
    context.setdefault("inputs." + name, expand(declaration["default"]))

status = 0
(temporary / "summary").write_text("")
for step in action["runs"]["steps"]:
    assert step["shell"] == "bash" and set(step) <= {"name", "id", "if", "shell", "env", "run"}
    if status != 0 or ("if" in step and not evaluate(step["if"])):
        continue
    output = temporary / "step-output"
    output.write_text("")
    environment = dict(os.environ, GITHUB_ACTION_PATH=str(folder), GITHUB_OUTPUT=str(output),
                       GITHUB_STEP_SUMMARY=str(temporary / "summary"))
    environment.update({name: expand(value) for name, value in step.get("env", {}).items()})
    status = subprocess.call(["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", expand(step["run"])],
                             env=environment)
    for line in output.read_text().splitlines():
        name, value = line.split("=", 1)
        context[f"steps.{step['id']}.outputs.{name}"] = value

(temporary / "outputs").write_text("".join(f"{name}={expand(declaration['value'])}\n"
                                           for name, declaration in action["outputs"].items()))
sys.exit(status)
