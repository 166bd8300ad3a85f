#!/usr/bin/env bash
# Runs the tests under qemu-user: on an x86 CPU without AVX, and cross-compiled on arm64. `./run.sh emulate` calls this.
# The arguments are the Debian packages that Reel links.
set -euo pipefail
cd "$(dirname "$0")/.."

# Some tests start processes of their own, which qemu does not follow reliably.
selection=(--filenames-as-tags '~[#command_test]~[#transformer_command_test]~[#resume_test]~[#mpi_test]~[#formats_test]~[fork]')

echo "On x86 without AVX:"
qemu-x86_64 -cpu Nehalem build/bin/reel-tests "${selection[@]}"

# The arm64 libraries are unpacked, not installed, because some would replace the system's own.
root=$PWD/build-arm64/root
if [[ ! -d $root ]]; then
  state=$PWD/build-arm64/apt
  mkdir -p "$state"/lists/partial "$state"/archives/partial "$root.new"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
    -o Dir::State="$state" -o Dir::State::status=/dev/null -o Dir::Cache="$state" -o Debug::NoLocking=1)
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "$@"
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$root.new"; done
  mv "$root.new" "$root"
fi

libraries=$root/usr/lib/aarch64-linux-gnu
path=$libraries:$libraries/openblas-pthread:$root/lib/aarch64-linux-gnu
export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$libraries/pkgconfig:$libraries/openblas-pthread/pkgconfig
export QEMU_LD_PREFIX=$root QEMU_SET_ENV=LD_LIBRARY_PATH=$path QEMU_CPU=cortex-a72
cmake -S . -B build-arm64 -G Ninja --log-level=WARNING -DREEL_EXAMPLES=OFF -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_SYSROOT="$root" \
  -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link,$path" \
  -DZLIB_LIBRARY="$libraries/libz.a"
cmake --build build-arm64 --parallel "$(nproc)" --target reel-tests
echo "On arm64:"
qemu-aarch64 build-arm64/bin/reel-tests "${selection[@]}"
