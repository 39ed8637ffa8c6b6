#!/usr/bin/env bash
# Installs what is missing, and says what it installs.
#
#   setup.sh build       the compiler and the libraries
#   setup.sh sanitizers  their runtimes
#   setup.sh cluster     etcd, kube-apiserver, kube-controller-manager and kubectl
#   setup.sh test        the same, an etcd that serves streaming lists, helm, cosign, crane, Go and client-go
#   setup.sh node        the same as test, and the programs of a real node
#   setup.sh bench       what the benchmarks measure with
#   setup.sh package     the tools that make the packages and the chart
#   setup.sh lint        the formatters and linters
#
# System packages come from apt, as root or by sudo. All else goes into ~/.cache/keelson.
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/keelson
control_plane=(etcd kube-apiserver kube-controller-manager kubectl)
node_programs=(kubeadm kubelet kube-proxy kube-scheduler)
node_packages=(busybox-static containerd containernetworking-plugins runc)
kubernetes_version=1.34.3
etcd_release=v3.6.4
helm_version=4.2.0
go_version=1.26
image_tools=(cosign=3.0.4 crane=0.21.6)
kubernetes_mirror=${KEELSON_KUBERNETES_MIRROR:-https://dl.k8s.io/release}
etcd_mirror=${KEELSON_ETCD_MIRROR:-https://github.com/etcd-io/etcd/releases/download}
helm_mirror=${KEELSON_HELM_MIRROR:-https://get.helm.sh}
python_tools=(mypy==2.4.1 ruff==0.17.5)

say() { echo "setup: $*" >&2; }
die() { say "$*" && exit 1; }
has() { command -v "$1" >/dev/null; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && return 1; }
}

# Keeps a second set-up from doing the same work at the same time.
with_lock() { (flock 9 && "${@:2}") 9>"$cache/$1.lock"; }

is_installed() {
  local package
  for package in ${1//|/}; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] && return
  done
  return 1
}

install_packages() {
  local stage package missing=() root=()
  while read -r stage package; do
    if [[ $stage == "$1" ]] && ! is_installed "$package"; then missing+=("$package"); fi
  done <"$scripts/packages.txt"
  ((${#missing[@]})) || return 0
  if ! has apt-get; then
    say "this is not Debian or Ubuntu, so it needs its own equivalents of: ${missing[*]}"
    return
  fi
  if ((EUID != 0)); then
    has sudo || die "there is no sudo; as root, run: apt-get satisfy ${missing[*]@Q}"
    root=(sudo)
  fi
  say "installing with apt: ${missing[*]}"
  local apt=("${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -y
    -o Acquire::Retries=3 -o DPkg::Lock::Timeout=600)
  quietly "${apt[@]}" update || say "apt-get update failed; trying with the lists at hand"
  quietly "${apt[@]}" satisfy --no-install-recommends --no-remove "${missing[@]}" ||
    die "apt could not install them; keelson needs Debian 12, Ubuntu 24.04 or newer"
}

# Looks where the tests do.
find_program() { PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$cache/bin:$PATH type -P "$1"; }

# install_from_conda FOLDER PROGRAMS PACKAGE...
install_from_conda() {
  local conda program prefix=$cache/$1 packages=("${@:3}")
  conda=$(type -P micromamba || type -P mamba || type -P conda) || return
  say "installing from conda-forge into $prefix: ${packages[*]}"
  rm -rf "$prefix"
  if ! quietly "$conda" create -y -p "$prefix" --override-channels -c conda-forge "${packages[@]}"; then
    say "$conda failed"
    return 1
  fi
  for program in $2; do ln -sf "$prefix/bin/$program" "$cache/bin/$program"; done
}

# Downloads $1 into $3, and checks it against the sums at $2: one alone, or "<sum> <name>" lines.
download() {
  local curl=(curl --fail --silent --show-error --location --retry 3) name=${1##*/} sum
  say "downloading $1"
  "${curl[@]}" -o "$3" "$1" || die "could not download $name; put it on PATH or in KUBEBUILDER_ASSETS"
  sum=$("${curl[@]}" "$2" | awk -v name="$name" 'NF == 1 || $2 == name { print $1 }') ||
    die "could not download the checksum of $name"
  [[ $(sha256sum <"$3") == "$sum  -" ]] || die "$name does not match its checksum in $2"
}

install_release() {
  local architecture url file=$cache/download
  architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  if [[ $1 == etcd ]]; then
    local name=etcd-$etcd_release-linux-$architecture
    url=$etcd_mirror/$etcd_release
    download "$url/$name.tar.gz" "$url/SHA256SUMS" "$file.tar.gz"
    tar -xzOf "$file.tar.gz" "$name/etcd" >"$file"
    rm "$file.tar.gz"
  elif [[ $1 == helm ]]; then
    url=$helm_mirror/helm-v$helm_version-linux-$architecture.tar.gz
    download "$url" "$url.sha256sum" "$file.tar.gz"
    tar -xzOf "$file.tar.gz" "linux-$architecture/helm" >"$file"
    rm "$file.tar.gz"
  else
    url=$kubernetes_mirror/v$kubernetes_version/bin/linux/$architecture/$1
    download "$url" "$url.sha256" "$file"
  fi
  chmod +x "$file"
  mv "$file" "$cache/bin/$1"
}

install_control_plane() {
  local program missing=()
  for program in "${control_plane[@]}"; do
    find_program "$program" >/dev/null || missing+=("$program")
  done
  ((${#missing[@]})) || return 0
  # All of them, so that their versions match.
  install_from_conda conda "${control_plane[*]}" \
    "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" etcd && return
  for program in "${missing[@]}"; do install_release "$program"; done
}

# Before 3.5.13, etcd lacks the progress requests on which streaming lists depend.
install_current_etcd() {
  local version
  find_program etcd-current >/dev/null && return
  version=$("$(find_program etcd)" --version | awk 'NR == 1 { print $NF }')
  printf '%s\n' 3.5.13 "$version" | sort --version-sort --check=quiet && return
  if find_program go >/dev/null; then
    say "etcd $version is old: building a current one with Go, as $cache/bin/etcd-current"
    quietly "$(find_program go)" -C "$scripts/etcd" build -buildvcs=false -ldflags=-s \
      -o "$cache/bin/etcd-current" go.etcd.io/etcd/server/v3 && return
  fi
  say "building a newer etcd than $version needs Go 1.21 or newer; tests of streaming lists will skip"
}

# conda-forge's package of the control plane has these too.
install_node_programs() {
  local program
  for program in "${node_programs[@]}"; do
    find_program "$program" >/dev/null && continue
    if [[ -x $cache/conda/bin/$program ]]; then
      ln -sf "$cache/conda/bin/$program" "$cache/bin/$program"
    else
      install_release "$program"
    fi
  done
}

# They are only unpacked. Installing them would start containerd on this machine, or replace its own.
unpack_node_packages() {
  local package work=$cache/node.partial
  [[ -d $cache/node ]] && return
  has apt-get || die "this is not Debian or Ubuntu: unpack ${node_packages[*]} into $cache/node"
  say "unpacking into $cache/node: ${node_packages[*]}"
  rm -rf "$work" && mkdir "$work"
  (cd "$work" && quietly apt-get -o Acquire::Retries=3 download "${node_packages[@]}") ||
    die "apt could not download them; run apt-get update"
  for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work" && rm "$package"; done
  mv "$work" "$cache/node"
}

# Debian 12's own Go is too old for client-go.
install_go() {
  find_program go >/dev/null || install_from_conda go go "go-nocgo=$go_version" ||
    say "Go is not on PATH, and conda-forge gave none; the tests with client-go will skip"
}

# The tests build their Go program offline.
download_client_go() {
  find_program go >/dev/null || return 0
  quietly "$(find_program go)" -C "$scripts/../apps/proxy/tests/cluster/informer" mod download ||
    say "client-go could not be downloaded, which needs Go 1.21 or newer; the tests with it will skip"
}

install_helm() {
  find_program helm >/dev/null ||
    install_from_conda helm helm "kubernetes-helm=$helm_version" || install_release helm
}

install_image_tools() {
  { find_program cosign && find_program crane; } >/dev/null ||
    install_from_conda images "cosign crane" "${image_tools[@]}" ||
    say "cosign and crane are not on PATH, and conda-forge gave none; tests of signed images will skip"
}

install_python_tools() {
  local venv=$cache/python
  [[ $(cat "$venv/installed" 2>/dev/null) == "${python_tools[*]}" ]] && return
  say "installing with pip into $venv: ${python_tools[*]}"
  python3 -m venv --clear "$venv"
  quietly "$venv/bin/pip" install "${python_tools[@]}"
  echo "${python_tools[*]}" >"$venv/installed"
}

set_up() {
  case $1 in
    build | sanitizers | bench) with_lock apt install_packages "$1" ;;
    package)
      with_lock apt install_packages package
      with_lock cluster install_helm
      ;;
    cluster)
      with_lock apt install_packages cluster
      with_lock cluster install_control_plane
      ;;
    test)
      set_up cluster
      set_up package
      with_lock cluster install_image_tools
      with_lock cluster install_go
      with_lock etcd install_current_etcd
      download_client_go
      ;;
    node)
      set_up test
      with_lock apt install_packages node
      with_lock cluster install_node_programs
      with_lock apt unpack_node_packages
      ;;
    lint)
      with_lock apt install_packages lint
      with_lock python install_python_tools
      ;;
    *) die "unknown stage \"$1\"; the stages are build, sanitizers, cluster, test, node, bench, package and lint" ;;
  esac
}

mkdir -p "$cache/bin"
for stage in "${@:-build}"; do set_up "$stage"; done
