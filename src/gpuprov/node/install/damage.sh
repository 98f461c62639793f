# shellcheck shell=sh disable=SC3013
# Each *_damage function prints what is wrong with an installed folder, or nothing. They only read,
# and use no Python, which may be what is broken.

# prefix_damage FOLDER [PROGRAM...]: a conda prefix, whose programs must run.
prefix_damage() (
    enter_installed "$1"
    shift
    made_for=$(sed -n 's/^prefix=//p' lib/pkgconfig/python3.pc 2>/dev/null || :)
    [ -z "$made_for" ] || [ "$made_for" -ef . ] || verdict "installed for $made_for"
    { list_files bin condabin conda-meta etc lib libexec ssl && cat conda-meta/history conda-meta/*.json; } \
        2>/dev/null | unlisted_conda_files | name_missing || exit 0
    for program; do
        case $program in python) set -- -IBc 'import json; print(1)' ;; *) set -- --version ;; esac
        # An empty file runs too, but says nothing.
        said=$(env -i "bin/$program" "$@" 2>/dev/null) || said=''
        [ -n "$said" ] || verdict "damaged: bin/$program does not run"
    done
)

# tools_damage FOLDER: those of another platform cannot be run here.
tools_damage() {
    case ${1##*/} in
        "linux-$(uname -m | sed s/x86_64/64/)"-*) prefix_damage "$1" python uv micromamba ;;
        *) prefix_damage "$1" ;;
    esac
}

# libraries_damage FOLDER TOOLS: wheels, installed with a Python under the folder TOOLS.
libraries_damage() (
    enter_installed "$1"
    made_for=$(grep -osm 1 '/[^ ]*/bin/python' bin/pyinfra || :)
    [ -z "$made_for" ] || [ "${made_for%/*/*/*}" -ef "$2" ] || verdict "installed for $made_for"
    { list_files ./* && printf '%s/RECORD\n' ./*.dist-info && cat ./*.dist-info/RECORD; } 2>/dev/null |
        awk -F , '{ sub(/\.\//, "") } sub(/^=/, "") { found[$0]; next } !($1 in found) && !/^"|\.pyc,/ { print $1 }' |
        name_missing || exit 0
    # A package that went with its RECORD leaves no other trace. The marker was written last.
    [ "$(stat -c %Y .)" -le $(($(stat -c %Y .gpuprov) + 1)) ] || verdict "damaged: packages were removed"
)

# code_damage FOLDER COUNT: an unpacked archive of that many files.
code_damage() (
    cd "$1" 2>/dev/null || verdict missing
    found=$(find . -name __pycache__ -prune -o -type f ! -name .gpuprov -print | wc -l)
    [ "$found" -ge "$2" ] || verdict "damaged: it has $found of its $2 files"
)

verdict() {
    echo "$1"
    exit 0
}

enter_installed() {
    { cd "$1" 2>/dev/null && [ -e .gpuprov ]; } || verdict missing
}

# One listing of each folder costs a network filesystem far less than a question for each file.
list_files() {
    find "$@" -name __pycache__ -prune -o -printf '=%p\n' || :
}

# Reads list_files, conda's history and its records. The history shows which records there were.
unlisted_conda_files() {
    awk -F '"' '
        function distribution(path) {
            sub(/\.(dist|egg)-info.*/, "", path)
            return tolower(path)
        }
        function project(path) {
            sub(/-[^\/]*$/, "", path)
            return path
        }
        BEGIN { wanted["conda-meta/history"] = wanted["lib/pkgconfig/python3.pc"] = -1 }
        sub(/^=/, "") {
            found[$0]
            if (/\.dist-info$/) installed[project(distribution($0))] = distribution($0)
            next
        }
        /^[-+]/ {
            name = substr($0, 2)
            sub(/.*::/, "", name)
            wanted["conda-meta/" name ".json"] = /^-/ ? 0 : -1
        }
        /^ *"files": \[$/ { in_files = ++record; next }
        /^ *\]/ { in_files = 0 }
        in_files && !($2 in found) && $2 ~ /^(bin|condabin|etc|lib|libexec|ssl)\// && $2 !~ /\.pyc$|\\/ {
            wanted[$2] = record
            # pip has put another version in place of this package.
            own = distribution($2)
            if ($2 ~ /\.(dist|egg)-info/ && project(own) in installed && installed[project(own)] != own)
                replaced[record]
        }
        END { for (path in wanted) if (wanted[path] && !(wanted[path] in replaced) && !(path in found)) print path }
    '
}

# Fails if any of the paths is missing. A listing lacks those that lead through a linked folder.
name_missing() {
    sort | while read -r path; do [ -e "$path" ] || [ -L "$path" ] || echo "$path"; done |
        awk 'NR == 1 { first = $0 }
            END { if (NR) { print "damaged: it lacks " first (NR > 1 ? " and " NR - 1 " more" : ""); exit 1 } }'
}
