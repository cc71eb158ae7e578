#!/usr/bin/env bash
# Installs what building and testing need on Debian or Ubuntu, for ./dev and for the Dockerfile alike.
# Each step says what it installs, and does nothing when that is already there.
#
# usage: provision.sh python                  print the path of a Python 3.11 or newer
#        provision.sh packages NAME...        Debian packages
#        provision.sh venv FOLDER LIST...     a virtual environment with tools/requirements/LIST.txt
#        provision.sh toolchain ARCH          the cross compiler and the emulator; ARCH is arm64 or armhf
#        provision.sh root SUITE ARCH [MORE]  that Debian release's Python, NumPy, Pillow and one MORE package, and pytest
set -euo pipefail
shopt -s inherit_errexit
requirements=$(cd "$(dirname "${BASH_SOURCE[0]}")/../tools/requirements" && pwd)
cache=${PINEON_DEV_HOME:-$HOME/.cache/pineon}
declare -A triplets=([arm64]=aarch64-linux-gnu [armhf]=arm-linux-gnueabihf)

say() { echo "==> $*" >&2; }

retry() { "$@" || { sleep 5 && "$@"; } || { sleep 20 && "$@"; }; }

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

packages() {
  local name missing=()
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian or Ubuntu; going on as if the equivalents of these were installed: $*"
    return
  fi
  for name; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  say "installing with apt: ${missing[*]}"
  # One unreachable third-party source fails the update, and need not stop the install.
  as_root apt-get update -qq >&2 || true
  retry as_root env DEBIAN_FRONTEND=noninteractive apt-get install -yqq --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

find_python() {
  local name check='import ensurepip, os, sys, sysconfig
assert sys.version_info >= (3, 11) and os.path.exists(sysconfig.get_path("include") + "/Python.h")
print(sys.executable)'
  for name in python3 python3.11 /usr/bin/python3; do
    "$name" -c "$check" 2>/dev/null && return
  done
  return 1
}

python() {
  find_python && return
  packages ca-certificates python3-venv python3-dev
  find_python && return
  packages python3.11-venv python3.11-dev # Ubuntu 22.04's default is 3.10
  find_python || { say "pineon needs Python 3.11 or newer, with venv and its headers" && return 1; }
}

# FOLDER/LIST.txt records what was installed, so that a changed list is installed again.
venv() {
  local folder=$1 list
  [[ -x $folder/bin/pip ]] || "$(python)" -m venv --clear "$folder"
  for list in "${@:2}"; do
    cmp -s "$requirements/$list.txt" "$folder/$list.txt" && continue
    say "installing with pip into $folder: $(grep -v '^#' "$requirements/$list.txt" | xargs)"
    local options=(--quiet --disable-pip-version-check --no-compile)
    [[ $list != *-no-deps ]] || options+=(--no-deps)
    "$folder/bin/pip" install "${options[@]}" -r "$requirements/$list.txt" 2>&1 | { grep -v '^WARNING: Location' || true; } >&2
    cp "$requirements/$list.txt" "$folder/"
  done
}

toolchain() {
  local wanted=(g++ ccache qemu-user mmdebstrap debian-archive-keyring)
  [[ $(dpkg --print-architecture) == "$1" ]] || wanted+=("g++-${triplets[$1]}")
  packages "${wanted[@]}"
}

unpack() {
  local suite=$1 arch=$2 folder=$3 mode=chrootless
  local include=python3,libpython3-dev,python3-numpy,python3-pil,python3-pip,libstdc++6${4:+,$4}
  [[ $suite != bookworm ]] || include+=,libstdc++-12-dev # every wheel is compiled against the oldest release
  ((EUID)) || mode=root
  rm -rf "$folder"
  mmdebstrap --quiet --mode=$mode --variant=extract --architectures="$arch" --include=$include \
    --keyring=/usr/share/keyrings/debian-archive-keyring.gpg \
    --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Check-Date "false"' \
    "$suite" "$folder" ${PINEON_DEBIAN_MIRROR:+"$PINEON_DEBIAN_MIRROR"}
}

# The packages are only unpacked, so nothing foreign runs, and neither binfmt nor a chroot is needed.
root() {
  local suite=$1 arch=$2 triplet=${triplets[$2]} link
  local folder=$cache/roots/$suite-$arch${3:+-$3}
  local draft=$folder.new
  if [[ ! -d $folder ]]; then
    say "unpacking Debian $suite for $arch into $folder: Python, NumPy, Pillow, pip${3:+, $3}"
    mkdir -p "$cache/roots"
    retry unpack "$suite" "$arch" "$draft" "${3:-}"
    # QEMU looks here before it looks at the host, so an empty /tmp or /proc would hide the real one.
    find "$draft" -mindepth 1 -maxdepth 1 ! -name usr ! -name lib -exec rm -rf {} +
    [[ -e $draft/lib ]] || ln -s usr/lib "$draft/lib"
    while IFS= read -r -d '' link; do
      ln -sfnr "$draft$(readlink "$link")" "$link"
    done < <(find "$draft" -type l -lname '/*' -print0)
    # What the packages' install scripts would have linked.
    ln -sr "$draft/usr/lib/$triplet"/{blas/libblas,lapack/liblapack}.so.3 "$draft/usr/lib/$triplet/"
    # Python's headers without this release's C library beside them.
    mkdir -p "$draft/python-include/$triplet"
    ln -sr "$draft/usr/include/$triplet"/python3.* "$draft/python-include/$triplet/"
    mv "$draft" "$folder"
  fi
  if ! cmp -s "$requirements/pytest.txt" "$folder/pytest/pytest.txt"; then
    venv "$cache/build-tools" build
    rm -rf "$folder/pytest"
    retry "$cache/build-tools/bin/pip" install -qq --disable-pip-version-check --target "$folder/pytest" -r "$requirements/pytest.txt"
    cp "$requirements/pytest.txt" "$folder/pytest/"
  fi
}

case ${1:-} in
  python | packages | venv | toolchain | root) "$@" ;;
  *) sed -n '5,9s/^# //p' "$0" >&2 && exit 2 ;;
esac
