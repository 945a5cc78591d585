# shellcheck shell=bash
# Sourced by the other scripts: installs the system packages that a machine lacks.

missing=()

# need DEBIAN_PACKAGE FEDORA_PACKAGE PROBE...: notes the package unless the probe succeeds.
need() {
    local debian=$1 fedora=$2
    shift 2
    "$@" >/dev/null 2>&1 && return
    if command -v dnf >/dev/null; then missing+=("$fedora"); else missing+=("$debian"); fi
}

# libclang-cpp is another library.
has_libclang() {
    [[ ${LIBCLANG_PATH-} ]] || compgen -G '/usr/lib/llvm-*/lib/libclang.so*' || compgen -G '/usr/lib64/libclang.so*'
}

has_header() { cc -E -include "$1" -x c /dev/null; }

install_missing() {
    ((${#missing[@]})) || return 0
    echo "installing ${missing[*]}"
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    if command -v dnf >/dev/null; then
        "${as_root[@]}" dnf install -qy "${missing[@]}"
    else
        "${as_root[@]}" apt-get -qq update &&
            "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
                apt-get -qqy install --no-install-recommends "${missing[@]}" >/dev/null
    fi || {
        echo "cannot install ${missing[*]}; install them with this system's package manager and run this again" >&2
        exit 1
    }
    missing=()
}
