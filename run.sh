#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"

usage() {
  cat <<'END'
Usage: ./run.sh COMMAND

  build            install the system packages that are missing, and build the programs into build/bin/
  test [OPTIONS]   build the tests too, and run them; the options go to ctest
  demo             train a letters-to-sounds model for about a minute, and try it
  demo attention   train it with and without attention, and compare by input length
  parity [SUITES]  compare with PyTorch, transformers and others, which go into build/venv; --help lists more
  bench [OPTIONS]  time Reel beside PyTorch, JAX and others; --help lists the options
  lint             clang-format, clang-tidy, shellcheck, ruff and mypy
  sanitize         run the tests under ASan and UBSan, in build-sanitize/
  races            run the tests that use threads under ThreadSanitizer, in build-races/
  deb              make a Debian package, in build-deb/
  packages         build a user's project in every supported way, with g++ and clang, static and shared
  fuzz [SECONDS [safetensors|folder|corpus|tokenizer|chat_template]]
                   fuzz each parser under ASan and UBSan, for ten minutes by default
  newest           build and test against conda-forge's newest compiler and libraries, in build-newest/; needs micromamba
  emulate          run the tests under qemu, on x86 without AVX and on arm64
END
}

# The least version of each package that is known to be too old on some system. docs/installing.md has them all.
least_version() {
  case $1 in
    cmake) echo 3.21 ;;
    libfmt-dev) echo 9 ;;
    libhwy-dev) echo 1.0 ;;
    libopenblas-dev) echo 0.3.21 ;;
    libsentencepiece-dev) echo 0.1.97 ;;
  esac
}

# Ends the script if this system offers only too old a version of one of these packages.
refuse_old() {
  local package least offered
  for package in "$@"; do
    least=$(least_version "$package")
    [[ $least ]] || continue
    offered=$(LC_ALL=C apt-cache policy "$package" | sed -n 's/^ *Candidate: \([0-9]*:\)\?\([0-9]\)/\2/p')
    if [[ -z $offered ]] || printf '%s\n' "$least" "$offered" | sort -V -C; then continue; fi
    echo "This system is too old: it has $package $offered, and Reel needs $least. See docs/installing.md." >&2
    exit 1
  done
}

# Installs those of these Debian or Ubuntu packages that are missing. Elsewhere, CMake names what it cannot find.
need() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || root=(sudo)
  "${root[@]}" apt-get update -qq >&2
  refuse_old "$@"
  echo "Installing: ${missing[*]}" >&2
  "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Reel uses no protobuf, but without libprotobuf-dev, Debian 13's pkg-config complains at length about SentencePiece.
libraries=(libopenblas-dev libhwy-dev libfmt-dev nlohmann-json3-dev libsentencepiece-dev libutf8proc-dev zlib1g-dev
  libpcre2-dev libcli11-dev libtomlplusplus-dev libprotobuf-dev)
tools=(g++ cmake make ninja-build pkg-config)

# run_cmake FOLDER [CMAKE OPTIONS]
run_cmake() {
  local generator=()
  if [[ ! -f $1/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  cmake -S . -B "$@" "${generator[@]}" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON --log-level=WARNING >&2
}

# configure FOLDER [CMAKE OPTIONS]: with the tests, and with MPI where there is one
configure() {
  need "${tools[@]}" "${libraries[@]}" catch2 libopenmpi-dev openmpi-bin
  local mpi=OFF
  if pkg-config --exists ompi-c || pkg-config --exists mpich; then mpi=ON; fi
  run_cmake "$1" -DREEL_TESTS=ON -DREEL_MPI=$mpi "${@:2}"
}

# build TARGETS
build() {
  configure build
  cmake --build build --parallel "$cpus" --target "$@" >&2
}

# python_with [PIP ARGUMENTS]: makes build/venv, and installs into it
python_with() {
  need python3-venv
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  echo "Installing into build/venv, where missing: $*" >&2
  build/venv/bin/pip install --quiet --disable-pip-version-check "$@" >&2
}

sources() { find core ops nn optim models examples tests -name "$1"; }

cpus=$(getconf _NPROCESSORS_ONLN)
verb=${1:-}
shift || true
case $verb in
  build)
    build programs
    ;;
  test)
    need dataset-fashion-mnist
    build all
    ctest --test-dir build --parallel "$cpus" --output-on-failure "$@"
    ;;
  demo)
    need "${tools[@]}" "${libraries[@]}" pocketsphinx-en-us
    [[ -f build/build.ninja || -f build/Makefile ]] || run_cmake build -DREEL_TESTS=OFF
    cmake --build build --parallel "$cpus" --target reel-demo >&2
    build/bin/reel-demo /usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict "$@"
    ;;
  parity)
    need libonnx-testdata
    build reel-parity reel-seq2seq exchange gpt_neox
    python_with -r tests/peer/requirements.txt
    PYTHONPATH=tests build/venv/bin/python -m parity build/bin "$@"
    ;;
  bench)
    need dataset-fashion-mnist
    build reel-bench reel-bench-{checkpoint,ops,pretrained} cnn reel-seq2seq
    python_with -r tests/peer/requirements.txt
    PYTHONPATH=tests build/venv/bin/python tests/bench/bench.py build/bin/reel-bench "$@"
    ;;
  lint)
    need clang-format clang-22 clang-tidy-22 shellcheck
    configure build-lint -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DCMAKE_UNITY_BUILD=OFF
    python_with mypy==2.5.0 ruff==0.17.8
    (sources '*.h' && sources '*.cpp') | xargs clang-format --dry-run --Werror
    (sources '*.sh' && echo run.sh .ci/run) | xargs shellcheck
    build/venv/bin/ruff check --quiet tests examples
    sources '*.py' | grep -v _test.py | xargs build/venv/bin/mypy --ignore-missing-imports --disallow-untyped-defs --no-site-packages
    # Version 22 checks nothing in the system's headers, and so its time goes to parsing them. The usual ones are parsed once.
    flags=(-std=c++20 -O0 -fPIC)
    printf '#include <%s>\n' algorithm chrono cmath filesystem functional map memory optional span vector fmt/ranges.h |
      clang++-22 -x c++-header "${flags[@]}" -fpch-instantiate-templates -w -o build-lint/usual.pch -
    flags+=(-include-pch "$PWD/build-lint/usual.pch")
    sources '*.cpp' | xargs -n 1 -P "$cpus" clang-tidy-22 -p build-lint --quiet "${flags[@]/#/--extra-arg=}"
    ;;
  sanitize)
    configure build-sanitize -DCMAKE_BUILD_TYPE=Sanitize -DREEL_EXAMPLES=OFF \
      -DCMAKE_CXX_FLAGS="-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all"
    cmake --build build-sanitize --parallel "$cpus" --target reel-tests >&2
    ctest --test-dir build-sanitize --parallel "$cpus" --output-on-failure "$@"
    ;;
  races)
    configure build-races -DCMAKE_BUILD_TYPE=Sanitize -DREEL_EXAMPLES=OFF \
      -DCMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=thread -DHWY_COMPILE_ONLY_STATIC"
    cmake --build build-races --parallel "$cpus" --target reel-tests >&2
    TSAN_OPTIONS=halt_on_error=1 build-races/bin/reel-tests "${@:-[threads]}"
    ;;
  deb)
    configure build-deb -DREEL_TESTS=OFF -DREEL_EXAMPLES=OFF -DBUILD_SHARED_LIBS=ON -DCMAKE_INSTALL_PREFIX=/usr
    cmake --build build-deb --parallel "$cpus" --target package >&2
    ls build-deb/*.deb
    ;;
  packages)
    need g++ clang git cmake ninja-build pkg-config "${libraries[@]}" libopenmpi-dev
    tests/install/matrix.sh
    ;;
  fuzz)
    need clang libclang-rt-dev
    build reel-seq2seq
    configure build-fuzz -DCMAKE_BUILD_TYPE=Sanitize -DREEL_EXAMPLES=OFF -DCMAKE_CXX_COMPILER=clang++ \
      -DCMAKE_CXX_FLAGS="-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -DHWY_COMPILE_ONLY_STATIC"
    cmake --build build-fuzz --parallel "$cpus" --target fuzz-{safetensors,folder,corpus,tokenizer,chat_template} >&2
    (($# > 1)) || set -- "${1:-600}" safetensors folder corpus tokenizer chat_template
    tests/fuzz/run.sh "$@"
    ;;
  newest)
    need dataset-fashion-mnist
    prefix=$PWD/build-newest/env
    [[ -d $prefix ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge cxx-compiler cmake ninja \
      pkg-config fmt libhwy nlohmann_json libsentencepiece libutf8proc pcre2 zlib openblas cli11 catch2 tomlplusplus openmpi
    within=(micromamba run --prefix "$prefix")
    "${within[@]}" cmake -S . -B build-newest -G Ninja -DREEL_MPI=ON -DCMAKE_PREFIX_PATH="$prefix" --log-level=WARNING >&2
    "${within[@]}" cmake --build build-newest --parallel "$cpus" >&2
    "${within[@]}" ctest --test-dir build-newest --parallel "$cpus" --output-on-failure "$@"
    ;;
  emulate)
    need qemu-user g++-aarch64-linux-gnu
    build reel-tests
    tests/emulate.sh "${libraries[@]}" catch2
    ;;
  help | -h | --help)
    usage
    ;;
  *)
    usage >&2
    exit 2
    ;;
esac
