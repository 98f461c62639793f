# shellcheck shell=sh disable=SC2016,SC2154
# Run as a user, on their ~/.ssh. Given: mark, the last word of the lines that gpuprov added.
#   report | keys REVOKED_BLOBS NEW_LINES | host_key | close

set -eu
umask 077
trap 'exit 1' HUP INT PIPE TERM # so that drafts are removed
authorized=$HOME/.ssh/authorized_keys
host_key=$HOME/.ssh/cluster_user_sshd
export mark

find_key='
{
    blob = ""
    words = $0
    sub(/\r$/, "", words)
    n = split(words, word)
    ours = word[n] == ENVIRON["mark"]
    if (word[1] !~ /^#|cert-authority/)
        for (i = 1; i < n && blob == ""; i++)
            if (word[i] ~ /^(ssh|ecdsa|sk)-/ && word[i + 1] ~ /^AAAA[A-Za-z0-9+\/=]+$/)
                blob = word[i + 1]
}'

# Only public keys are printed, whatever else the file holds or leads to.
report() {
    if [ ! -d "$HOME" ]; then
        echo homeless
    elif [ ! -x "$HOME" ] || { is_there "$HOME/.ssh" && ! cd "$HOME/.ssh" 2>/dev/null; }; then
        echo "problem $HOME/.ssh cannot be entered"
    elif is_there "$authorized" && ! { [ -f "$authorized" ] && [ -r "$authorized" ]; }; then
        echo "problem $authorized is not a file that its user can read"
    else
        ! is_there "$host_key" || echo host_key
        [ -z "$(find -H "$HOME/.ssh" "$authorized" -prune -perm /022 2>/dev/null)" ] || echo open
        [ ! -f "$authorized" ] ||
            awk "$find_key"' blob != "" { print (ours ? "ours" : "theirs"), blob }' "$authorized"
    fi
    echo end
}

is_there() {
    [ -e "$1" ] || [ -L "$1" ]
}

make_folder() {
    [ -d "$HOME/.ssh" ] || mkdir "$HOME/.ssh"
}

keys() {
    make_folder
    target=$(readlink -f "$authorized")
    old=$target
    [ -e "$old" ] || old=/dev/null
    draft=$(mktemp "$target.XXXXXX")
    trap 'rm -f "$draft"' EXIT
    revoked=$1 added=$2 awk "$find_key"'
        ours && blob != "" && index(" " ENVIRON["revoked"] " ", " " blob " ") { next }
        { there[blob] = 1; print }
        END {
            n = split(ENVIRON["added"], line, "\n")
            for (i = 1; i <= n; i++)
                if (split(line[i], word) > 1 && !(word[2] in there)) print line[i], ENVIRON["mark"]
        }' "$old" >"$draft"
    sync "$draft"
    mv -f "$draft" "$target"
}

host_key() {
    make_folder
    # In the key's own folder, since AFS and BeeGFS have no hard links between folders.
    draft=$(mktemp -u "$host_key.XXXXXX")
    trap 'rm -f "$draft" "$draft.pub"' EXIT
    ssh-keygen -q -t ed25519 -N '' -C cluster_user_sshd -f "$draft"
    # The public half comes first, since the private one is what shows this to be done.
    is_there "$host_key" || ln -fT "$draft.pub" "$host_key.pub"
    # A link, unlike a rename, never replaces a key that has appeared meanwhile.
    if ln -T "$draft" "$host_key"; then
        ln -fT "$draft.pub" "$host_key.pub"
    else
        is_there "$host_key"
    fi
}

close() {
    chmod go-w "$HOME/.ssh"
    [ ! -e "$authorized" ] || chmod go-w "$authorized"
}

"$@"
