#!/bin/sh
# Makes each named program available, on the PATH or in .tools/bin, with the package manager it finds.
# `postgresql`, `pgbouncer`, `opensearch`, `llama.cpp` and `mcp-sdk` are several files each, and always go in
# .tools/<package>.
set -eu
tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
PATH="$tools/bin:$PATH"
sudo=; [ "$(id -u)" = 0 ] || sudo=sudo
has() { command -v "$1" >/dev/null 2>&1; }

# Installs the package $1 in .tools/$1, and links its program $2, if one is named, into .tools/bin.
# $specs, if set, says more exactly what to install there.
from_conda_forge() {
  for manager in micromamba mamba conda; do
    if has $manager; then
      $manager create --quiet --yes --prefix "$tools/$1" --override-channels -c conda-forge ${specs:-"$1"} >/dev/null ||
        { rm -rf "${tools:?}/$1"; return 1; }
      mkdir -p "$tools/bin"
      [ $# = 1 ] || ln -sf "$tools/$1/bin/$2" "$tools/bin/$2"
      return 0
    fi
  done
  return 1
}

redis_from_system() {
  if has apt-get; then $sudo apt-get update -qq && $sudo apt-get install -qq -y redis-server
  elif has dnf; then $sudo dnf install -q -y redis
  elif has apk; then $sudo apk add -q redis
  elif has brew; then brew install -q redis
  else return 1
  fi
}

# conda-forge's Prometheus has no promtool. Debian's is only unpacked, since installing it starts a server.
promtool_from_system() (
  if has brew; then brew install -q prometheus; exit; fi
  has apt-get && rm -rf "$tools/prometheus" && mkdir -p "$tools/prometheus" "$tools/bin" || exit 1
  cd "$tools/prometheus" || exit 1
  # Newer releases give it a package of its own.
  download() { apt-get download -qq promtool 2>/dev/null || apt-get download -qq prometheus; }
  download || { $sudo apt-get update -qq && download; } || exit 1
  dpkg-deb --extract ./*.deb . && cp usr/bin/promtool "$tools/bin/promtool"
)

# conda-forge has no PgBouncer. Debian's is unpacked too, with the libraries that this machine lacks.
pgbouncer_from_system() (
  rm -rf "$tools/pgbouncer" && mkdir -p "$tools/pgbouncer/bin" && cd "$tools/pgbouncer" || exit 1
  if has pgbouncer; then ln -s "$(command -v pgbouncer)" bin/pgbouncer; exit; fi
  has apt-get || exit 1
  download() {
    plan=$(apt-get install --simulate --no-install-recommends pgbouncer 2>/dev/null) &&
      apt-get download -qq pgbouncer $(echo "$plan" | awk '/^Inst lib/ && $2 != "libc6" && $2 !~ /perl/ { print $2 }')
  }
  download || { $sudo apt-get update -qq && download; } || exit 1
  for package in ./*.deb; do dpkg-deb --extract "$package" . && rm "$package" || exit 1; done
  cat >bin/pgbouncer <<'END'
#!/bin/sh
root="$(dirname "$0")/.."
LD_LIBRARY_PATH="$(printf '%s:' "$root"/lib/*-linux-* "$root"/usr/lib/*-linux-*)$root/usr/lib" \
  exec "$root/usr/sbin/pgbouncer" "$@"
END
  chmod +x bin/pgbouncer && is_installed pgbouncer
)

# The TypeScript SDK of MCP, with Node.js if this machine lacks it.
mcp_sdk_from_npm() {
  has npm || { from_conda_forge nodejs node && ln -sf "$tools/nodejs/bin/npm" "$tools/bin/npm"; } || return 1
  npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$tools/mcp-sdk" @modelcontextprotocol/sdk@1.32.3
}

is_installed() {
  case $1 in
    postgresql) [ -n "$(find "$tools/postgresql" -name vector.control 2>/dev/null)" ] ;;
    llama.cpp) [ -x "$tools/llama.cpp/bin/llama-server" ] ;;
    pgbouncer) "$tools/pgbouncer/bin/pgbouncer" --version >/dev/null 2>&1 ;;
    opensearch) [ -d "$tools/opensearch/libexec/opensearch" ] ;;
    mcp-sdk) has node && [ -d "$tools/mcp-sdk/node_modules/@modelcontextprotocol/sdk" ] ;;
    *) has "$1" ;;
  esac
}

for program in "$@"; do
  is_installed "$program" && continue
  echo "Installing $program"
  case $program in
    redis-server) from_conda_forge redis-server redis-server || redis_from_system ;;
    helm) from_conda_forge kubernetes-helm helm ;;
    kubectl) from_conda_forge kubernetes-client kubectl ;;
    kube-apiserver) from_conda_forge kubernetes-server kube-apiserver ;;
    mcp-sdk) mcp_sdk_from_npm ;;
    promtool) promtool_from_system ;;
    pgbouncer) pgbouncer_from_system ;;
    postgresql) (specs="postgresql pgvector" && from_conda_forge postgresql) ;;
    llama.cpp) (set -f && specs="llama.cpp=*=cpu*" && from_conda_forge llama.cpp) ;;
    # OpenSearch does not start without this folder, which its package leaves out.
    opensearch) from_conda_forge opensearch && mkdir -p "$tools/opensearch/libexec/opensearch/plugins" ;;
    *) from_conda_forge "$program" "$program" ;;
  esac || { echo "Cannot install $program: install micromamba, or put the program on the PATH." >&2; exit 1; }
done
