#!/usr/bin/env bash
# package.sh BUILD OUT: makes the Debian packages keelson and keelson-dev from a finished build.
set -euo pipefail
umask 022

project=$(cd "$(dirname "$0")/../.." && pwd)
build=$1
out=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
version=$("$build/keelson" --version | awk '{ print $2 }')
architecture=$(dpkg --print-architecture)
maintainer=${KEELSON_MAINTAINER:-keelson <keelson@localhost>}

# finish PACKAGE SECTION DEPENDS SUMMARY DESCRIPTION
finish() {
  local root=$work/$1
  mkdir -p "$root/DEBIAN" "$root/usr/share/doc/$1"
  echo "keelson is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0." \
    >"$root/usr/share/doc/$1/copyright"
  (cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum) >"$root/DEBIAN/md5sums"
  cat >"$root/DEBIAN/control" <<CONTROL
Package: $1
Version: $version
Architecture: $architecture
Maintainer: $maintainer
Section: $2
Priority: optional
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: $3
Description: $4
$(fold -s -w 78 <<<"$5" | sed 's/^/ /; s/ $//')
CONTROL
  dpkg-deb --root-owner-group --build "$root" "$out/$1_${version}_$architecture.deb"
}

shared_libraries_of() {
  # dpkg-shlibdeps wants a source package around it, and knows a package's root by DEBIAN.
  mkdir -p "$work/debian" "$work/keelson/DEBIAN"
  touch "$work/debian/control"
  (cd "$work" && dpkg-shlibdeps -O "$1") | sed -n 's/^shlibs:Depends=//p'
}

# The archives link against these. Boost and protozero are compiled in, GoogleTest is the user's
# choice, and only the proxy uses ISA-L and LZ4.
development_packages() {
  awk '$1 == "build" && $2 ~ /-dev$/ && $2 !~ /boost|gtest|isal|lz4|protozero/ { printf "%s, ", $2 }' \
    "$project/scripts/packages.txt"
  echo "pkgconf | pkg-config"
}

package_program() {
  local usr=$work/keelson/usr
  local keelson=$usr/bin/keelson
  cmake --install "$build" --prefix "$usr" --component program --strip >/dev/null
  mkdir -p "$usr"/share/{man/man1,bash-completion/completions,zsh/vendor-completions,fish/vendor_completions.d,doc/keelson}
  "$keelson" man | gzip -9n >"$usr/share/man/man1/keelson.1.gz"
  "$keelson" completion bash >"$usr/share/bash-completion/completions/keelson"
  "$keelson" completion zsh >"$usr/share/zsh/vendor-completions/_keelson"
  "$keelson" completion fish >"$usr/share/fish/vendor_completions.d/keelson.fish"
  cp -r "$project/README.md" "$project/docs" "$usr/share/doc/keelson"
  local libraries
  libraries=$(shared_libraries_of "$keelson")
  finish keelson admin "$libraries, ca-certificates, tzdata" \
    "Kubernetes control-plane programs in one small binary" \
    "Replicates Secrets and other objects between namespaces, runs Kyverno policies, caches and audits in front of API servers, and keeps Endpoints and EndpointSlices."
}

package_library() {
  local usr=$work/keelson-dev/usr
  cmake --install "$build" --prefix "$usr" --component library >/dev/null
  mkdir -p "$usr/share/doc/keelson-dev"
  cp -r "$project/examples" "$usr/share/doc/keelson-dev"
  finish keelson-dev libdevel "$(development_packages)" \
    "C++ library for writing Kubernetes operators" \
    "Headers, static libraries and the CMake package of keelson's runtime. It needs clang 19."
}

mkdir -p "$out"
package_program
package_library
