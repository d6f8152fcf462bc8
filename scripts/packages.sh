# Sourced by the other scripts: installs the Debian or Ubuntu packages that are missing.

build_packages=(g++ cmake make pkg-config libcli11-dev libfmt-dev nlohmann-json3-dev libhwy-dev
                libminizip-dev zlib1g-dev libre2-dev libpng-dev libutfcpp-dev libdeflate-dev
                libblosc-dev libcurl4-openssl-dev libbz2-dev liblz4-dev liblzma-dev libsnappy-dev
                libzstd-dev libflatbuffers-dev)
# On newer systems this one pulls in libcatch2-dev.
test_packages=(catch2 libhdf5-dev)
opencl_packages=(ocl-icd-opencl-dev opencl-clhpp-headers pocl-opencl-icd)
lint_packages=(clang clang-format clang-tidy git jq python3-dev python3-venv)

# Kept between runs: compiled objects, the Python linters, and the units that passed clang-tidy.
cache_folder=${TENSPECT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tenspect}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

has_package() {
  [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

install_missing() {
  # Elsewhere, and in the environment of environment.yml, CMake names what it lacks.
  if ! command -v apt-get >/dev/null || [ -e "${CONDA_PREFIX:-/nowhere}/include/hwy" ]; then
    return 0
  fi
  local package missing=()
  for package in "$@"; do
    has_package "$package" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing with apt-get: ${missing[*]}" >&2
  if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
    echo "That needs root or sudo. Without either, use environment.yml: see docs/install.md." >&2
    return 1
  fi
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
