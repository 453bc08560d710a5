# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of these Debian packages that are missing. Other systems are left to CMake, which names what it lacks.
install_packages() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Puts a Python environment with these requirements first on the path.
use_python() {
  install_packages python3-venv
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check "$@"
  PATH=$PWD/build/venv/bin:$PATH
}
