#!/bin/sh
# Stand-in for the start of NVIDIA's daemon $1, of version $2. No process stays behind.
loaded=$(cat /var/lib/gpu-stand-in/loaded 2>/dev/null)
if [ ! -e /dev/nvidia0 ]; then
    echo "nvidia-$1: Failed to query NVIDIA devices." >&2
    exit 1
elif [ "$1" = persistenced ]; then
    case " $* " in *" --no-persistence-mode "*) ;; *) exec nvidia-smi -pm 1 >/dev/null ;; esac
elif [ "$2" != "$loaded" ]; then
    echo "$1 NVIDIA GPU driver interface version $2 don't match with driver version $loaded." >&2
    exit 1
fi
