#!/usr/bin/env bash
# root.sh KEELSON ROOT: fills the folder ROOT with the binary and all that it needs to run.
set -euo pipefail
umask 022

keelson=$1
root=$2
mkdir -p "$root"/{usr/bin,usr/local/bin,etc/ssl/certs,usr/lib/ssl,usr/share,var/lib/dpkg/status.d}
install -s "$keelson" "$root/usr/bin/keelson"
ln -s usr/bin/keelson "$root/replicator"
ln -s keelson "$root/usr/bin/kyverno"
ln -s keelson "$root/usr/bin/kubectl-kyverno"
ln -s ../../bin/keelson "$root/usr/local/bin/kube-controller-manager"

# Keeps a package's licence, and its version where image scanners look for it.
record() {
  install -D -m 644 "/usr/share/doc/$1/copyright" "$root/usr/share/doc/$1/copyright"
  dpkg-query --status "$1" >"$root/var/lib/dpkg/status.d/$1"
}

for library in $(ldd "$keelson" | grep -o '/[^ ]*'); do
  install -D "$library" "$root$library"
  # dpkg knows some files under /lib, and others under /usr/lib.
  record "$(dpkg-query --search "*${library#/usr}" | awk -F: '!/^diversion/ && !found++ { print $1 }')"
done

# Authorities for a server whose kubeconfig names none, and time zones for policies.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
cp -a /usr/share/zoneinfo "$root/usr/share"
rm -rf "$root"/usr/share/zoneinfo/{right,posix,localtime}
record ca-certificates
record tzdata
cp /etc/os-release "$root/etc"
echo 'nonroot:x:65532:65532::/:' >"$root/etc/passwd"
echo 'nonroot:x:65532:' >"$root/etc/group"
