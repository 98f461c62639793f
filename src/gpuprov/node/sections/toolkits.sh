# shellcheck shell=sh disable=SC2154
# CUDA and ROCm toolkits outside modules and envs. Given: sysroot.

set --
for folder in "$sysroot"/usr/local/cuda* "$sysroot"/opt/cuda* "${CUDA_HOME-}"; do
    [ -d "$folder" ] || continue
    if [ -f "$folder/version.json" ] || [ -f "$folder/version.txt" ]; then
        set -- "$@" "$folder/version.json" "$folder/version.txt"
    else
        ask "$folder/bin/nvcc" "$folder/bin/nvcc" --version
    fi
done
for folder in "${ROCM_PATH-}" "$sysroot"/opt/rocm*; do
    [ ! -d "$folder" ] || set -- "$@" "$folder/.info/version"
done
[ $# -eq 0 ] || show "$@"
if command -v nvcc >/dev/null; then
    ask "$(readlink -f "$(command -v nvcc)")" nvcc --version
fi
exit 0
