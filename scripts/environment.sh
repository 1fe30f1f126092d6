# Sourced by `demo` and `test`: `environment DIR EXTRAS` makes a virtual environment with this checkout installed,
# and sets $bin. It installs again only when pyproject.toml has changed. $PYTHON chooses the interpreter.
environment() {
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python} ""; do
        [ -n "$python" ] || { echo "mmptrack needs Python 3.11 to 3.13. Set PYTHON to one." >&2; exit 1; }
        "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' 2>/dev/null && break
    done
    if ! cmp -s "$root/pyproject.toml" "$1/installed.toml"; then
        "$python" -m venv "$1"
    fi
    bin="$1/bin"
    [ -d "$bin" ] || bin="$1/Scripts"
    if ! cmp -s "$root/pyproject.toml" "$1/installed.toml"; then
        echo "Installing into $1" >&2
        "$bin/python" -m pip install --quiet --no-compile --editable "$root$2"  # most of PyTorch is never imported
        "$bin/python" -m compileall -q "$root/src"
        cp "$root/pyproject.toml" "$1/installed.toml"
    fi
}
