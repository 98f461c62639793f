#!/bin/bash
# job.sh FOLDER [ENV]: a job that idles without Python, and reports to FOLDER whether its env works.
# With ENV it activates that. Otherwise it has what it inherited.
folder=$1

lose() {
    echo "$* on $(uname -n), in ${GPUPROV_GENERATION-no env}" >>"$folder/lost"
    exit 1
}

check() {
    python -c 'import decimal, os, sys; assert sys.prefix == os.environ["GPUPROV_GENERATION"]' ||
        lose "its Python failed"
}

[ -z "${2-}" ] || . /shared/gpuprov/bin/activate_gpu_env "$2" || lose "it could not enter $2"
check
echo "$GPUPROV_GENERATION" >"$folder/started"
until [ -e "$folder/stop" ]; do
    if [ -e "$folder/chain" ]; then
        sbatch --parsable -o /dev/null --mem=1 /shared/job.sh "$(cat "$folder/chain")" >"$folder/child"
        break
    fi
    if [ -e "$folder/loop" ]; then check && sleep 2; else sleep 0.5; fi
done
[ -e "$folder/chain" ] || check
touch "$folder/done"
