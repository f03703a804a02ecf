#!/usr/bin/env bash
# Runs the quick tests, a folder run and a kill-and-resume with Windows Python, under Wine.
# It needs Debian's wine, and micromamba. The folder, if one is named, is kept for the next run.
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=${1:-$(mktemp -d)}
[ $# -gt 0 ] || trap 'rm -rf "$folder"' EXIT
export WINEPREFIX="$folder/wine" WINEDEBUG=-all
export WINEDLLOVERRIDES="ucrtbase,vcruntime140,vcruntime140_1,msvcp140=n,b"

if [ ! -e "$folder/python/python.exe" ]; then
    micromamba create --quiet --yes --prefix "$folder/python" --platform win-64 -c conda-forge python=3.12
    # These two call functions that Wine lacks, and Python does without them.
    rm "$folder/python/DLLs/_wmi.pyd"
    echo "import _winapi; del _winapi.CopyFile2" >"$folder/python/Lib/sitecustomize.py"
    # pip judges markers by this machine, so those for Windows are dropped or named here.
    python3 - >"$folder/wanted.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file)["project"]
for wanted in [*project["dependencies"], *project["optional-dependencies"]["quick-test"]]:
    print(wanted.split(";")[0])
print("colorama\ntzdata")
PYTHON
    python3 -m pip install --quiet --no-compile --platform win_amd64 --python-version 3.12 \
        --only-binary=:all: --target "$folder/python/Lib/site-packages" -r "$folder/wanted.txt"
    wine winecfg -v win10
fi

# Wine's Python cannot start with a file for its output, so that goes through a pipe.
windows() { PYTHONPATH="Z:$PWD" wine "$folder/python/python.exe" "$@" </dev/null 2>&1 | cat; }
windows tests/platforms/kill_and_resume.py
windows -m pytest $(python3 tests/platforms/quick.py) -m "not slow and not posix"
