#!/bin/sh
# Writes the secrets that compose.yaml needs beside it, once.
set -eu
cd "$(dirname "$0")"
if [ -e .env ] || [ -e api-keys.yaml ]; then
  echo "The secrets exist already. To replace them, delete .env and api-keys.yaml in $PWD." >&2
  exit 1
fi
secret() { openssl rand -hex 24; }
api_key=$(secret)
digest=$(printf %s "$api_key" | openssl dgst -sha256 -r | cut -d ' ' -f 1)
umask 077
cat >.env <<END
SHEAF_API_KEY=$api_key
SHEAF_SERVICE_KEY=$(secret)
SHEAF_SIGNING_KEYS=$(secret)
REDIS_PASSWORD=$(secret)
END
# The containers' user must be able to read this file, so it holds only the key's hash.
umask 022
echo "- {name: admin, key_sha256: '$digest', collections: ['*'], access: write}" >api-keys.yaml
echo "The API key is SHEAF_API_KEY in $PWD/.env"
