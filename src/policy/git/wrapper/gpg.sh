# Runs gpg with the user's public keys, and with their agent at the socket in $agent.
# gpg wants a writable home, and derives the place of the socket from that home's path.
# shellcheck shell=sh disable=SC2154

home=$(mktemp -d) || exit
trap 'rm -f "$link"; gpgconf --homedir "$home" --kill keyboxd 2>/dev/null; rm -rf "$home"' EXIT
for keys in pubring.kbx pubring.gpg public-keys.d; do
    [ ! -e "/run/hutch/gnupg/$keys" ] || cp -R "/run/hutch/gnupg/$keys" "$home" || exit
done
[ ! -d "$home/public-keys.d" ] || echo use-keyboxd >"$home/common.conf"
link=$(gpgconf --homedir "$home" --list-dirs agent-socket) && ln -s "$agent" "$link" || exit
gpg --homedir "$home" "$@"
