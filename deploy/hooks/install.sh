#!/usr/bin/env bash
# install.sh RELEASE FOLDER: unpacks the tarball of a release, given by the URL of its files, once
# it has matched the release's checksums.
set -euo pipefail

mkdir -p "$2"
cd "$2"
fetch() { curl --fail --silent --show-error --location --retry 3 --output "$2" "$1/$2"; }
fetch "$1" SHA256SUMS
if ! line=$(grep -E "  keelson-[^/]*-linux-$(uname -m)\.tar\.gz$" SHA256SUMS); then
  echo "the release has no tarball for $(uname -m)" >&2
  exit 1
fi
fetch "$1" "${line##* }"
sha256sum --check --quiet <<<"$line"
tar --extract --gzip --strip-components=1 --file "${line##* }"
