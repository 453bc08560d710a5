# shellcheck shell=bash
# What the scripts share. Sourcing it moves to the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export ORT_DISABLE_TELEMETRY=1 # ONNX Runtime would report each use to its maker.

# Installs those of these Debian packages that are missing. Other systems are left to CMake, which names what it lacks.
install_packages() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

install_build_packages() {
  local on_x86=()
  [[ $(uname -m) != x86_64 ]] || on_x86=(libxbyak-dev)
  install_packages g++ make cmake ninja-build python3-pip libhwy-dev libcpuinfo-dev libsqlite3-dev zlib1g-dev libfmt-dev \
    libcli11-dev nlohmann-json3-dev libxxhash-dev opencl-c-headers ocl-icd-libopencl1 libcsv-dev libre2-dev \
    libeigen3-dev libprotobuf-dev protobuf-compiler "${on_x86[@]}"
}

# Whether the machine has all these headers where cmake/cuda.cmake looks for a toolkit.
has_cuda_headers() {
  local header root
  for header in "$@"; do
    for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" /usr/local/cuda /usr/local /usr; do
      [[ ! -f $root/include/$header ]] || continue 2
    done
    return 1
  done
}

# Unpacks the packages of NVIDIA's that cmake/cuda/PART.txt pins into build/cuda, which is laid out as a toolkit is.
fetch_cuda() {
  local pins=cmake/cuda/$1.txt unpacked=build/cuda/unpacked
  [[ $(uname -m) =~ ^(x86_64|aarch64)$ ]] || return 0
  ! cmp -s "$pins" "build/cuda/$1.txt" || return 0
  echo "Fetching NVIDIA's packages of $pins" >&2
  install_packages python3-pip
  rm -rf $unpacked
  PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
    --only-binary :all: --require-hashes --requirement "$pins" --target $unpacked >&2 &&
    cp -rlf $unpacked/nvidia/*/. build/cuda && rm -r $unpacked && cp "$pins" build/cuda
}

# Unpacks ONNX Runtime's headers into build/onnxruntime. pyproject.toml names the same version of py-rattler.
fetch_onnxruntime() {
  local script=cmake/fetch_onnxruntime.py folder=build/onnxruntime
  ! cmp -s $script $folder/fetched-by.txt || return 0
  echo "Fetching ONNX Runtime's headers" >&2
  rm -rf $folder/tool
  PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
    --only-binary :all: py-rattler==0.30.0 --target $folder/tool >&2 &&
    PYTHONPATH=$folder/tool python3 $script $folder && rm -r $folder/tool && cp $script $folder/fetched-by.txt
}

# shellcheck disable=SC2120  # Its arguments are further packages, and optional.
install_test_packages() {
  install_packages libgtest-dev libgmock-dev ocl-icd-opencl-dev pocl-opencl-icd oclgrind libonnx-testdata "$@"
  if ! has_cuda_headers cuda.h nvrtc.h cudnn_graph.h cublasLt.h; then
    fetch_cuda compiler
    fetch_cuda vendors
  fi
  fetch_cuda disassembler
}

# Installs what the library needs, and configures build/. Its arguments go to CMake.
configure_build() {
  install_build_packages

  # oneDNN 3 is optional. Debian 12 has none, so it comes from conda-forge if micromamba is at hand.
  local onednn=${HONE_ONEDNN_ROOT:-$PWD/build/onednn}
  if [[ ! -v HONE_ONEDNN_ROOT && ! -d $onednn/include ]] && command -v micromamba >/dev/null; then
    timeout 120 micromamba create -q -y -p "$onednn" -c conda-forge 'onednn=3.13.4=omp*' >&2 ||
      echo "oneDNN could not be installed; going on without it" >&2
  fi

  # The ONNX reader is optional too. It compiles the C++ sources that come with ONNX's Python package.
  if ! cmp -s cmake/onnx-source.txt build/onnx-source/pinned.txt; then
    rm -rf build/onnx-source
    if PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --disable-pip-version-check --no-deps --no-compile \
      --only-binary :all: --platform manylinux_2_28_x86_64 --python-version 3.11 --require-hashes \
      --requirement cmake/onnx-source.txt --target build/onnx-source >&2; then
      cp cmake/onnx-source.txt build/onnx-source/pinned.txt
    else
      echo "ONNX's sources could not be fetched; going on without them" >&2
    fi
  fi

  # So is CUDA. The headers of cuDNN and cuBLASLt come only with 800 MB of libraries, so they are left to scripts/test.
  if ! has_cuda_headers cuda.h nvrtc.h && [[ $* != *-DHONE_CUDA* ]] &&
    ! grep -qsE '^HONE_CUDA(:BOOL=OFF|_ROOT:.*=.)' build/CMakeCache.txt; then
    fetch_cuda compiler || echo "CUDA's headers could not be fetched; going on without them" >&2
  fi

  # And so is the provider for ONNX Runtime.
  if [[ $* =~ -DHONE_ONNXRUNTIME(:BOOL)?=ON ]] || { [[ $* != *-DHONE_ONNXRUNTIME* ]] &&
    ! grep -qsE '^HONE_ONNXRUNTIME(:BOOL=OFF|_ROOT:.*=.)' build/CMakeCache.txt; }; then
    fetch_onnxruntime || echo "ONNX Runtime's headers could not be fetched; going on without them" >&2
  fi

  cmake -S . -B build -G Ninja -DHONE_ONEDNN_ROOT="$onednn" "$@" >&2
}

# Puts a Python environment with these requirements first on the path.
use_python() {
  install_packages python3-venv
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  build/venv/bin/pip install --quiet --disable-pip-version-check "$@"
  PATH=$PWD/build/venv/bin:$PATH
}

# install_old_onnxruntimes PYTHON: the older versions that the provider is tested in, each in a folder for PYTHONPATH.
install_old_onnxruntimes() {
  local version folder
  folder=build/onnxruntime-versions/$("$1" -c 'import sys; print(sys.implementation.cache_tag)')
  for version in 1.23.2 1.24.4; do
    [[ -d $folder/$version/onnxruntime ]] || PIP_ROOT_USER_ACTION=ignore "$1" -m pip install --quiet \
      --disable-pip-version-check --no-deps --no-compile "onnxruntime==$version" --target "$folder/$version"
  done
}

# The build goes on without the provider, and its tests must not.
require_provider() {
  [[ -f build/lib/libhone_onnxruntime.so ]] || { echo "The provider for ONNX Runtime was not built" >&2 && return 1; }
}

# Builds the wheel, and installs it with PyTorch and these requirements in an environment of its own: $python.
# That is kept off the path, where CMake would find its libraries.
install_wheel() {
  local environment=$PWD/build/wheel-env
  python=$environment/bin/python
  if [[ ! -x $python ]]; then
    # conda-forge's PyTorch for the CPU is far smaller than PyPI's, which comes with CUDA.
    if command -v micromamba >/dev/null; then
      micromamba create -q -y -p "$environment" -c conda-forge python=3.11 pip 'pytorch-cpu=2.13' torchvision >&2
    else
      install_packages python3-venv python3-dev
      python3 -m venv "$environment"
    fi
  fi
  local pip=("$python" -m pip --quiet --disable-pip-version-check)
  export PIP_ROOT_USER_ACTION=ignore
  "${pip[@]}" install torch "$@"
  scripts/wheel "$python"
  "${pip[@]}" install --no-deps --force-reinstall build/dist/*.whl
}

# Runs a GoogleTest program on every core, and prints what each part has printed.
# There are more parts than cores, so that a long test does not leave the other cores idle.
run_in_shards() {
  local logs shards=$((4 * $(nproc))) status=0
  logs=$(mktemp -d)
  # shellcheck disable=SC2016  # The inner shell expands it.
  seq 0 $((shards - 1)) | GTEST_TOTAL_SHARDS=$shards xargs -P "$(nproc)" -I {} \
    bash -c 'GTEST_SHARD_INDEX={} "$@" >"$0/{}" 2>&1 || exit 1' "$logs" "$@" || status=1
  cat "$logs"/*
  rm -r "$logs"
  return $status
}

# Runs tests of OpenCL on Intel's runtime for the CPU, whose compiler is not PoCL's, and which computes in f16.
# They are a sample, unless $HONE_TEST_ROUNDS is 2 or more. The runtime has an environment of its own, off the path.
test_on_intel_opencl() (
  [[ $(uname -m) == x86_64 ]] || exit 0
  local environment=$PWD/build/intel-opencl status=0
  local problems='Opencl.EveryEngine:Opencl.SumsInHalves' graphs='*AConvolutionalNetwork/Opencl' api='OwnQueue.Exec*'
  if awk "BEGIN { exit !(${HONE_TEST_ROUNDS:-1} >= 2) }"; then problems='Opencl.*' graphs='*/Opencl' api='OwnQueue.*'; fi
  install_packages python3-venv
  [[ -x $environment/bin/pip ]] || python3 -m venv "$environment"
  "$environment/bin/pip" install --quiet --disable-pip-version-check intel-{opencl,cmplr-lib}-rt==2026.2.1 || exit 1
  export OCL_ICD_VENDORS=$environment/lib/libintelocl.so # The loader then knows no other runtime.
  run_in_shards build/bin/hone_tests --gtest_filter="$problems" || status=1
  run_in_shards build/bin/hone_graph_tests --gtest_filter="$graphs" || status=1
  build/bin/hone_api_tests --gtest_filter="$api" || status=1
  exit $status
)

# It takes clang for libFuzzer, and a late one, as the sanitizers of Debian's default fail at random on the address
# layouts and thread-local storage of later systems.
install_sanitizer_packages() {
  install_build_packages
  install_test_packages clang-22 libclang-rt-22-dev lld-22 llvm-22
  fetch_onnxruntime
}

# configure_sanitized FOLDER [CMAKE ARGUMENTS...]
configure_sanitized() {
  install_sanitizer_packages
  cmake -S . -B "$1" -G Ninja -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 -DHONE_INSTALL=OFF \
    -DHONE_ONNX=OFF -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS=-fuse-ld=lld "${@:2}" >&2
}

# The tests and the fuzzers share this build. Its arguments are targets.
build_with_asan() {
  configure_sanitized build/asan -DHONE_SANITIZE=address,undefined -DHONE_TESTS=ON -DHONE_ONNXRUNTIME=ON
  cmake --build build/asan --target "$@" >&2
  export ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
  export LSAN_OPTIONS=suppressions=$PWD/tests/leaks_of_others.txt:print_suppressions=0
}
