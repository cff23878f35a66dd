#!/usr/bin/env bash
# Unpack Intel's real GPU driver and Level Zero loader, to run in the driver's simulation mode.
#
#   setup-simulated-gpu.sh DIR
#   env $(cat DIR/variables) xpusetup doctor
#
# For Debian 12 on x86_64, after `apt-get update`. Needs micromamba. Installs nothing
# system-wide. DIR cannot be moved afterwards. Running it again does nothing, unless this
# script has changed.
set -euo pipefail

LOADER=level-zero=1.29.0 # Debian's own is too old for any stack.
DRIVER=(intel-opencl-icd libigdgmm12 ocl-icd-libopencl1)
COMPILER=(libigc1 libigdfcl1 libopencl-clang14 libclang-cpp14 libllvmspirvlib14 libllvm14)
# What LLVM links. Most systems have these, so only the absent ones are fetched.
COMMON=(libbsd0 libedit2 libicu72 libxml2 libz3-4)

die() { echo "setup-simulated-gpu: $*" >&2; exit 1; }

[ $# -eq 1 ] || die "usage: setup-simulated-gpu.sh DIR"
[ "$(uname -m)" = x86_64 ] || die "needs an x86_64 machine"
dir=$(realpath -m -- "$1")
[[ $dir != *[[:space:]:\;]* ]] || die "DIR may hold no space, colon or semicolon"

stamp=$dir/.setup-simulated-gpu
recipe="$dir $(sha256sum <"${BASH_SOURCE[0]}")"
if [ -e "$stamp" ]; then
    [ "$(cat "$stamp")" != "$recipe" ] || exit 0
elif [ -n "$(ls -A "$dir" 2>/dev/null)" ]; then
    die "$dir is not empty and was not made by this script"
fi
for tool in apt-get dpkg-deb dpkg-query micromamba; do
    command -v "$tool" >/dev/null || die "$tool not found"
done

mkdir -p "$dir"
: >"$stamp"
rm -rf "$dir"/{downloads,driver,loader,vendors,variables}
mkdir "$dir"/{downloads,driver,vendors}

packages=("${DRIVER[@]}" "${COMPILER[@]}")
for name in "${COMMON[@]}"; do
    state=$(dpkg-query -W -f '${db:Status-Status}' "$name:amd64" 2>/dev/null || true)
    [ "$state" = installed ] || packages+=("$name")
done
(cd "$dir/downloads" && apt-get download -qq "${packages[@]}") ||
    die "apt could not fetch the driver. It needs Debian 12, after \`apt-get update\`"
for archive in "$dir"/downloads/*.deb; do
    dpkg-deb --extract "$archive" "$dir/driver"
done

MAMBA_ROOT_PREFIX=$dir/downloads/mamba micromamba create --quiet --yes --always-copy --no-deps \
    --prefix "$dir/loader" --override-channels --channel conda-forge "$LOADER"
rm -rf "$dir/downloads"

libraries=$dir/driver/usr/lib/x86_64-linux-gnu
echo "$libraries/intel-opencl/libigdrcl.so" >"$dir/vendors/intel.icd"
# Command streams go to a trace file in place of a GPU. Anywhere but /dev/null it takes gigabytes.
# The last two lines choose the GPU, an Arc A770.
cat >"$dir/variables" <<END
LD_LIBRARY_PATH=$dir/loader/lib:$libraries
OCL_ICD_VENDORS=$dir/vendors
NEOReadDebugKeys=1
SetCommandStreamReceiver=1
AUBDumpCaptureFileName=/dev/null
ProductFamilyOverride=dg2
ForceDeviceId=0x56a0
END
echo "$recipe" >"$stamp"
