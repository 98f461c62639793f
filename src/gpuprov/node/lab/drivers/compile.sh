#!/bin/sh
# Stands for the compilation of module $1 at version $2, which only a fault makes fail.
if grep -qsxF "$2" /.boot/faults/package-fails; then
    echo "Error! Bad return status for module build on kernel: $(uname -r) ($(uname -m))" >&2
    echo "Consult /var/lib/dkms/$1/$2/build/make.log for more information." >&2
    exit 10
fi
