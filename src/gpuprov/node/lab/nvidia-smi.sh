#!/bin/sh
# Stand-in for nvidia-smi: answers from files that the lab made from the declared hardware.
state=/var/lib/gpu-stand-in

fail() {
    echo "$2"
    exit "$1"
}

# Prints the fields $1 of the GPUs $2, or of all, in the format $3.
query() {
    awk -F '\t' -v fields="$1" -v ids="$2" -v format="$3" '
        NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; count = split(fields, wanted, / *, */) }
        NR == 2 { split($0, unit, "\t") }
        NR > 2 && ids != "" && !index("," ids ",", "," $1 ",") && !index(ids, $2) { next }
        NR == 1 || (NR == 2 && format ~ /noheader/) {
            for (i = 1; i <= count; i++) if (!(wanted[i] in column)) {
                printf "Field \"%s\" is not a valid field to query.\n", wanted[i]
                exit 2
            }
            next
        }
        {
            for (i = 1; i <= count; i++) {
                at = column[wanted[i]]
                if (NR == 2) text = wanted[i] (unit[at] == "" ? "" : " [" unit[at] "]")
                else text = $at (unit[at] == "" || format ~ /nounits/ ? "" : " " unit[at])
                printf "%s%s", text, (i < count ? ", " : "\n")
            }
        }' "$state/tsv"
}

read -r faults <"$state/faults"
case " $faults " in
*" hang "*) exec sleep 86400 ;;
*" driver-not-loaded "*)
    fail 9 "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. \
Make sure that the latest NVIDIA driver is installed and running."
    ;;
*" mismatch "*) fail 18 "Failed to initialize NVML: Driver/library version mismatch" ;;
*" lost-gpu "*)
    fail 15 "Unable to determine the device handle for GPU 0000:01:00.0: GPU is lost.  \
Reboot the system to recover this GPU"
    ;;
esac
[ -e /dev/nvidia0 ] || fail 6 "No devices were found"

form=table fields='' format='' ids=''
while [ "$#" -gt 0 ]; do
    case $1 in
    -q | --query) [ "$form" = xml ] || form=text ;;
    -x | --xml-format) form=xml ;;
    -L | --list-gpus | nvlink) form=list ;;
    -s | --status) ;; # Of NVLink, which these GPUs lack.
    --query-gpu=*) form=csv fields=${1#*=} ;;
    --query-compute-apps=*) form=apps fields=${1#*=} ;;
    --format=*) format=${1#*=} ;;
    --id=*) ids=${1#*=} ;;
    -i) ids=${2-} && shift ;;
    *) fail 2 "The lab's stand-in for nvidia-smi has no option $1" ;;
    esac
    shift
done
case $form in
table | xml) exec cat "$state/$form" ;;
list) query index,name,uuid "$ids" noheader | sed -E 's/^([0-9]+), (.*), (.*)/GPU \1: \2 (UUID: \3)/' ;;
csv) query "$fields" "$ids" "$format" ;;
apps) case $format in *noheader*) ;; *) echo "$fields" | sed 's/,/, /g' ;; esac ;;
text) fail 2 "The lab's stand-in for nvidia-smi has -q only with -x" ;;
esac
