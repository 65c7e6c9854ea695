#!/bin/sh
# Makes each named program available, on the PATH or in .tools/bin, with the package manager it finds.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
PATH="$tools/bin:$PATH"
has() { command -v "$1" >/dev/null 2>&1; }

from_conda_forge() {
  for manager in micromamba mamba conda; do
    if has $manager; then
      $manager create --quiet --yes --prefix "$tools/$2" --override-channels -c conda-forge "$2" >/dev/null || return 1
      mkdir -p "$tools/bin"
      ln -sf "$tools/$2/bin/$1" "$tools/bin/$1"
      return 0
    fi
  done
  return 1
}

redis_from_system() {
  sudo=; [ "$(id -u)" = 0 ] || sudo=sudo
  if has apt-get; then $sudo apt-get update -qq && $sudo apt-get install -qq -y redis-server
  elif has dnf; then $sudo dnf install -q -y redis
  elif has apk; then $sudo apk add -q redis
  elif has brew; then brew install -q redis
  else return 1
  fi
}

for program in "$@"; do
  has "$program" && continue
  echo "Installing $program"
  case $program in
    redis-server) from_conda_forge redis-server redis-server || redis_from_system ;;
    *) from_conda_forge "$program" "$program" ;;
  esac || { echo "Cannot install $program: put it on the PATH, or install micromamba." >&2; exit 1; }
done
