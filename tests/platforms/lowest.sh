#!/usr/bin/env bash
# Runs the quick tests with the lowest version of every dependency that pyproject.toml allows.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=${1:-$(mktemp -d)}
[ $# -gt 0 ] || trap 'rm -rf "$folder"' EXIT

python3 -m venv "$folder"
python3 - >"$folder/lowest.txt" <<'PYTHON'
import re, tomllib

with open("pyproject.toml", "rb") as file:
    for wanted in tomllib.load(file)["project"]["dependencies"]:
        print(re.sub(r"(\[.*\])?>=", "==", wanted, count=1))
PYTHON
"$folder/bin/pip" install --quiet --no-compile --constraint "$folder/lowest.txt" -e ".[quick-test]"
"$folder/bin/pytest" -n auto $(python3 tests/platforms/quick.py) -m "not slow"
