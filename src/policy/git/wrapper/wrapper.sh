# hutch puts this script in git's place where git alone would give a wrong result:
#
# - Git takes a hidden file for damaged or deleted, and a masked one for changed. The script marks
#   them skip-worktree while a command runs, and ignores those that are untracked.
# - A held file is a mount point, so deleting it leaves an empty file with the sticky bit. The script
#   has git overlook and overwrite that, and stages a deletion where git would stage its content.
# - When git cannot write a file, it may still move HEAD and exit 0. The script refuses such a
#   command beforehand.
# - Git does not say that a commit is unsigned, or that the sandbox is why it could not sign.
#
# It prevents accidents and is no wall: the mounts are. hutch sets these variables above:
#
#   masked, hidden_files, hidden_folders, held_files   paths, one on a line
#   project      the top of the workdir's repository
#   writable     what is writable in it, unless all is
#   signing      "required" by that repository, "preferred" by the user, or empty
#   has_agent    whether a signing agent's socket was passed
#   ssh_agent    that socket, if the agent is ssh's
#   second_git   the real git in its exec path, if this script covers /usr/bin/git
# shellcheck shell=sh disable=SC2154,SC2086,SC3013

newline='
'
IFS=$newline
set -f

say() {
    printf 'hutch: %s\n' "$1" >&2
    [ -z "$2" ] || printf '  fix: %s\n' "$2" >&2
}

is_system_git() {
    [ -n "$second_git" ] && { [ "$1" -ef /usr/bin/git ] || [ "$1" -ef /usr/lib/git-core/git ]; }
}

find_git() {
    # A backend without mounts has neither covered it nor shown it elsewhere.
    [ -z "$second_git" ] || [ -x "$second_git" ] || second_git=/usr/lib/git-core/git
    git=$second_git
    is_system_git "$0" && return
    IFS=:
    for folder in $PATH /usr/bin; do
        if [ -x "$folder/git" ] && [ -f "$folder/git" ] && ! [ "$folder/git" -ef "$0" ]; then
            is_system_git "$folder/git" || git=$folder/git
            break
        fi
    done
    IFS=$newline
}

# Keeps one of the options before the command's name, for use in `eval`.
keep_global() {
    global_count=$((global_count + 1))
    eval "global_$global_count=\$1"
    globals="$globals \"\$global_$global_count\""
}

run_git() {
    eval "\"\$git\" $globals \"\$@\""
}

exec_git() {
    eval "exec \"\$git\" $globals \"\$@\""
}

# For this script's own questions.
at_top() {
    GIT_LITERAL_PATHSPECS=0 "$git" -C "$tree" --git-dir="$gitdir" --work-tree="$tree" --no-pager \
        -c core.quotePath=false -c sparse.expectFilesOutsideOfPatterns=true "$@"
}

# An alias, a pull and a bisection start git again, from its exec path. This leads them back here.
intercept_children() {
    PATH=$("$git" --exec-path):$PATH
    export GIT_EXEC_PATH="$script_folder"
}

# Prints those of the paths that lie in the working tree, from its top and with a prefix.
in_tree() {
    for path in $2; do
        case $path in "$tree"/*) printf '%s%s\n' "$1" "${path#"$tree"/}" ;; esac
    done
}

# Covered files

# Most are untracked and ignored, which one question can tell. It fails for a path outside the tree.
git_sees_covered() {
    [ -n "$masked$hidden_files$hidden_folders" ] || return
    seen=$(run_git --literal-pathspecs ls-files --cached --others --exclude-standard -- \
        $masked$hidden_files$hidden_folders 2>/dev/null) || return 0
    [ -n "$seen" ]
}

# Writes the user's own list of ignores or attributes, and then standard input, to a new one.
extend_list() {
    own=$(run_git config --path "core.$1") || own=${XDG_CONFIG_HOME:-$HOME/.config}/git/$2
    { [ ! -r "$own" ] || cat "$own"; echo; cat; } >"$scratch/$2"
    keep_global -c
    keep_global "core.$1=$scratch/$2"
}

ignore_patterns() {
    in_tree / "$1" | sed 's/[][\\*? ]/\\&/g'
}

ignore_covered() {
    extend_list excludesFile ignore <<EOF
$(ignore_patterns "$masked$hidden_files$overlooked")
EOF
}

# Prints options with which `git clean` leaves what cannot be removed, also with -x or -X.
spare_covered() {
    parse_words '-e --exclude' "$@"
    has_option -X && negation='!' || negation=''
    ignore_patterns "$masked$hidden_files$hidden_folders$deleted" | sed "s/^/--exclude=$negation/"
}

filter_attributes() {
    in_tree / "$2" | sed 's/[][\\*?"[:space:]]/?/g; s/$/ filter=hutch-'"$1/"
}

# Defines a filter that fails with a message about the file.
refusing_filter() {
    keep_global -c
    keep_global "filter.hutch-$1.required=true"
    keep_global -c
    keep_global "filter.hutch-$1.clean=printf \"hutch: %%s $2\\n\" %f >&2; false"
}

# A filter that fails also stops `add --force` and `stash --all`.
forbid_storing() {
    extend_list attributesFile attributes <<EOF
$(filter_attributes masked "$masked"; filter_attributes deleted "$unstorable")
EOF
    refusing_filter masked 'is a masked copy, which git must not store'
    refusing_filter deleted 'is held, so git sees an empty file: restore it, or use git commit -a'
}

# Prints the tracked files that are covered and not marked yet.
list_unmarked() {
    files=$(in_tree ':(literal)' "$masked$hidden_files")
    folders=$(in_tree ':(literal)' "$hidden_folders")
    [ -z "$files" ] || at_top ls-files -t -- $files | sed -n 's/^H //p'
    [ -z "$folders" ] || at_top ls-files --deleted -- $folders
}

# The host shares the index, so the marks must go again. If this script is killed first, the
# journal lets the next one remove them.
unmark() {
    [ -f "$journal" ] || return 0
    still_tracked=$(at_top ls-files -t | sed -n 's/^S //p' | grep -Fx -f "$journal")
    { [ -z "$still_tracked" ] || set_marks --no-skip-worktree "$still_tracked"; } && rm -f "$journal"
}

set_marks() {
    printf '%s\n' "$2" | at_top update-index "$1" --stdin
}

mark_covered() {
    [ ! -w "$gitdir" ] || unmark
    unmarked=$(list_unmarked)
    [ -n "$unmarked" ] || return 0
    if [ -n "$only_reads" ] || [ ! -w "$gitdir" ]; then
        cp -p "${GIT_INDEX_FILE:-$gitdir/index}" "$scratch/index" || exit
        export GIT_INDEX_FILE="$scratch/index"
    else
        printf '%s\n' "$unmarked" >"$journal" || exit
        must_unmark=yes
    fi
    set_marks --skip-worktree "$unmarked" || exit
    keep_global -c
    keep_global sparse.expectFilesOutsideOfPatterns=true
    export HUTCH_GIT_MARKED="$tree"
    # A file that git has stored as it is would not be masked, so this one has changes.
    [ "$command" != commit ] || for path in $(in_tree '' "$masked"); do
        case $newline$unmarked$newline in *"$newline$path$newline"*)
            say "$path is masked, so its changes are left out" "pass --write $path to commit them" ;;
        esac
    done
}

clean_up() {
    [ -z "$must_unmark" ] || unmark
    rm -rf "$scratch"
}

handle_covered() {
    journal=$gitdir/hutch-skip-worktree
    scratch=$(mktemp -d) || exit
    trap clean_up EXIT
    trap 'exit 129' HUP
    trap 'exit 130' INT
    trap 'exit 141' PIPE
    trap 'exit 143' TERM
    ignore_covered
    [ -n "$only_reads" ] || [ -z "$masked$unstorable" ] || forbid_storing
    mark_covered
}

# Files that git cannot write

# Runs a git command that prints names, and keeps those that cannot be written.
unwritable() {
    [ -z "$outer" ] || at_top "$@" -- $outer
    [ -z "$covered" ] || at_top "$@" -- $covered
} 2>/dev/null

changed_between() {
    unwritable diff --name-only --no-renames --ignore-submodules "$@"
}

changed_by() {
    unwritable log --name-only --no-renames --ignore-submodules --format= "$@"
}

# Notes an option, and says whether its value is the next word.
note_option() {
    options="$options$1 "
    case " $with_value " in *" $1 "*) return ;; esac
    false
}

# The same for several in one word, such as -qb.
note_letters() {
    letters=${1#-}
    while [ -n "$letters" ]; do
        letter=${letters%"${letters#?}"} letters=${letters#?}
        if note_option "-$letter"; then
            [ -z "$letters" ]
            return
        fi
    done
    false
}

# Sorts the command's words. The first argument lists the options that take a value.
parse_words() {
    with_value=$1 options=' ' operands='' onto='' has_paths=''
    shift
    while [ $# -gt 0 ]; do
        case $1 in
        --) has_paths=$2 && break ;;
        --onto) onto=$2 && shift ;;
        --onto=*) onto=${1#*=} ;;
        --*=*) note_option "${1%%=*}" ;;
        --*) note_option "$1" && shift ;;
        -) operands="$operands@{-1}$newline" ;;
        -*) note_letters "$1" && shift ;;
        *) operands=$operands$1$newline ;;
        esac
        [ $# -eq 0 ] || shift
    done
}

has_option() {
    for wanted; do
        case $options in *" $wanted "*) return ;; esac
    done
    false
}

# As for git, a name may stand for the branch of a remote.
commit_named() {
    at_top rev-parse -q --verify "$1^{commit}" 2>/dev/null ||
        at_top for-each-ref --count=1 --format='%(objectname)' "refs/remotes/*/$1"
}

# Each of these prints the files that its command would have to write, and could not.

needed_by_checkout() {
    parse_words '-b -B -c -C --create --force-create --orphan --conflict' "$@"
    set -- $operands
    if [ "$command" = switch ] && has_option --orphan; then
        unwritable ls-files
    elif [ $# -eq 1 ] && [ -z "$has_paths" ] && ! has_option -p --patch --pathspec-from-file; then
        target=$(commit_named "$1")
        [ -z "$target" ] || changed_between HEAD "$target"
    fi
}

needed_by_reset() {
    parse_words '' "$@"
    ! has_option --hard --merge --keep || [ -z "$operands" ] || changed_between HEAD $operands
}

needed_by_merge() {
    parse_words '-m -F -s -X --message --file --strategy --strategy-option --into-name' "$@"
    has_option --continue --abort --quit && return
    case " $* " in *" -s ours "* | *" --strategy=ours "*) return ;; esac
    for other in ${operands:-"@{upstream}"}; do
        # A change that both sides have made needs no writing.
        changed_between "HEAD...$other" | grep -Fx -e "$(changed_between HEAD "$other")"
    done
}

needed_by_rebase() {
    parse_words '-x --exec -s -X --strategy --strategy-option' "$@"
    has_option --continue --abort --skip --quit --edit-todo --show-current-patch && return
    set -- $operands
    has_option --root && changed_by "${1:-HEAD}" && return
    upstream=${1:-"@{upstream}"} branch=${2:-HEAD}
    changed_between HEAD "$branch"
    has_option --keep-base && onto=$(at_top merge-base "$upstream" "$branch")
    if ! has_option -i --interactive -f --force-rebase --no-ff -x --exec --signoff &&
        [ "$(commit_named "${onto:-$upstream}")" = "$(at_top merge-base "$upstream" "$branch")" ]; then
        return
    fi
    changed_between HEAD "${onto:-$upstream}"
    changed_by "$upstream..$branch"
} 2>/dev/null

needed_by_pick() {
    parse_words '-m -X --mainline --strategy --strategy-option' "$@"
    [ -z "$operands" ] || changed_by --no-walk --diff-merges=first-parent $operands
}

needed_by_stash() {
    parse_words '-m --message' "$@"
    set -- $operands
    case ${1:-push} in
    push | save)
        [ "$1" = push ] && [ $# -gt 1 ] || [ -n "$has_paths" ] || has_option -p --patch -S --staged ||
            changed_between HEAD
        return ;;
    pop | apply) stash=${2:-0} ;;
    branch) stash=${3:-0} ;;
    *) return ;;
    esac
    case $stash in *[!0-9]*) ;; *) stash="stash@{$stash}" ;; esac
    [ "$1" != branch ] || changed_between HEAD "$stash^"
    changed_between "$stash^" "$stash"
    changed_by --no-walk --root "$stash^3"
}

needed_by_command() {
    case $command in
    checkout | switch) needed_by_checkout "$@" ;;
    cherry-pick | revert) needed_by_pick "$@" ;;
    reset | merge | rebase | stash) "needed_by_$command" "$@" ;;
    esac
}

name_files() {
    printf '%s\n' "$1" | sed '/^$/d' | sort -u | sed -n '1,10s/^/    /p; 11s/.*/    and more/p' >&2
}

refuse_unless_writable() {
    needed=$(needed_by_command "$@")
    [ -n "$needed" ] || return 0
    say "git $command was not run: it has to change files that this sandbox cannot write"
    name_files "$needed"
    if [ "$command" = stash ] && [ -n "$outer" ]; then
        fix="stash only this folder, with \`git stash push -- .\`; or run it outside"
    elif [ -n "$outer" ]; then
        fix="run it outside, or in a sandbox that starts at the top of the repository"
    else
        fix="run it outside, or in a sandbox that does not hide or mask them"
    fi
    printf '  fix: %s\n' "$fix" >&2
    exit 1
}

# For what cannot be foreseen, such as the next steps of a rebase that was started outside.
check_left_behind() {
    case $command in
    reset) parse_words '' "$@" && has_option --hard --merge --keep || return 0 ;;
    checkout | switch | cherry-pick | revert | merge | rebase | stash | pull | am | bisect) ;;
    *) return 0 ;;
    esac
    behind=$(
        changed_between "$before" "$after" | grep -Fx -e "$(changed_between "$after")"
        [ -z "$covered" ] || outer='' changed_between "$before" "$after"
        for path in $(changed_between --diff-filter=D "$before" "$after"); do
            [ ! -e "$tree/$path" ] || printf '%s\n' "$path"
        done
    )
    [ -n "$behind" ] || return 0
    say "git $command moved HEAD from $before, but could not update these files"
    name_files "$behind"
    printf '  fix: %s\n' "bring them up to date outside the sandbox, before the next commit" >&2
    [ "$status" -ne 0 ] || status=1
}

# Held files

find_deleted() {
    for path in $held_files; do
        [ ! -k "$path" ] || [ -s "$path" ] || deleted=$deleted$path$newline
    done
}

# Whether the command may delete a file in one step, and make it again in another.
takes_steps() {
    case $command:$2 in
    stash:list | stash:show | stash:drop | stash:clear) false ;;
    rebase:* | cherry-pick:* | revert:* | pull:* | bisect:* | stash:*) ;;
    *) false ;;
    esac
}

# Chooses the held files that git is to ignore, and so to overwrite, and those it must not store.
sort_held() {
    overlooked=$deleted
    case $command:$2 in
    commit:*) unstorable=$deleted ;;
    # An untracked one stays out of a stash, because git would not restore it over the empty file.
    stash: | stash:push | stash:save | stash:-*) overlooked=$held_files unstorable=$deleted ;;
    *)
        takes_steps "$@" || return 0
        for path in $(in_tree '' "$held_files"); do
            [ -z "$(at_top ls-files -- ":(literal)$path")" ] ||
                overlooked=$overlooked$tree/$path$newline
        done ;;
    esac
}

stage_deletions_for_commit() {
    parse_words '-m -F -C -c -t --message --file --author --date --fixup --squash --trailer' "$@"
    ! has_option -a --all || has_option --dry-run ||
        in_tree '' "$deleted" | at_top update-index --force-remove --stdin || exit
}

# Where `git add` has staged the empty file, its pathspec asked for the deletion.
stage_deletions_after_add() {
    for path in $(in_tree '' "$deleted"); do
        ! at_top diff --quiet -- ":(literal)$path" ||
            at_top update-index --force-remove -- "$path" || status=1
    done
}

# Signatures

explain_signing() {
    case $command in commit | tag | merge | cherry-pick | revert | rebase | am) ;; *) return ;; esac
    fix="pass the signing agent's socket with --socket, or commit outside the sandbox"
    if [ "$status" -ne 0 ]; then
        # Status 1 from commit is a hook's refusal, or an empty commit.
        if [ "$command$status" = commit1 ]; then
            return
        elif [ -n "$ssh_agent" ] && ! ssh-add -l >/dev/null 2>&1; then
            say "the signing agent offers no key: it is empty, or refuses a sandbox of root's" \
                "load the key with ssh-add, and start hutch as the agent's user"
        elif [ "$signing" = required ] && [ -z "$has_agent" ]; then
            say "this repository asks for signatures, and the sandbox has no key to sign with" "$fix"
        fi
    elif [ "$after" != "$before" ] && [ "$(at_top config --bool commit.gpgSign)" != false ] &&
        [ "$(at_top log -1 --no-show-signature --format=%ct)" -ge "$started" ] &&
        ! at_top cat-file commit HEAD | sed '/^$/q' | grep -q '^gpgsig'; then
        [ -z "$has_agent" ] || fix=
        say "the commit is not signed, although git's settings on the host ask for that" "$fix"
    fi
}

# The command

globals='' global_count=0 only_reads='' must_unmark='' outer='' started=''
deleted='' overlooked='' unstorable=''
script_folder=${0%/*}
# git-switch, git-upload-pack and their like are links to git.
case ${0##*/} in git-*) set -- "${0##*/git-}" "$@" ;; esac
[ "$GIT_EXEC_PATH" != "$script_folder" ] || unset GIT_EXEC_PATH
[ -z "$ssh_agent" ] || export SSH_AUTH_SOCK="${SSH_AUTH_SOCK:-$ssh_agent}"
find_git
# Git's own steps must not come back here. Whoever asks for the exec path is given the covered one.
[ "$git" != "$second_git" ] || [ "$1" = --exec-path ] ||
    export GIT_EXEC_PATH="${GIT_EXEC_PATH:-${second_git%/*}}"

while [ $# -gt 1 ]; do
    case $1 in
    -C | -c | --git-dir | --work-tree | --namespace | --config-env | --attr-source)
        keep_global "$1" && shift ;;
    --version | --help | -v | -h | [!-]*) break ;;
    esac
    keep_global "$1" && shift
done
command=$1
find_deleted

case $command in
status | diff | diff-files | diff-index | ls-files | grep | describe)
    only_reads=yes
    [ -n "$deleted" ] || git_sees_covered || exec_git "$@" ;;
add | stage | rm | mv | clean | restore | apply | update-index | checkout-index | read-tree)
    [ -n "$masked$hidden_files$hidden_folders$deleted" ] || exec_git "$@" ;;
commit | tag | checkout | switch | reset | merge | rebase | cherry-pick | revert | stash | pull | am | bisect)
    [ -n "$masked$hidden_files$hidden_folders$deleted$writable$signing" ] ||
        takes_steps "$@" || exec_git "$@" ;;
'' | -* | rev-parse | rev-list | log | show | config | cat-file | branch | remote | fetch | init | \
    push | clone | ls-tree | ls-remote | for-each-ref | show-ref | symbolic-ref | merge-base | blame | \
    diff-tree | hash-object | check-ignore | version | upload-pack | receive-pack | upload-archive)
    exec_git "$@" ;;
*)
    ! run_git config "alias.$command" >/dev/null 2>&1 || intercept_children
    exec_git "$@" ;;
esac

places=$(run_git rev-parse --show-toplevel --absolute-git-dir 2>/dev/null) || exec_git "$@"
tree=${places%%"$newline"*} gitdir=${places#*"$newline"}
covered=$(in_tree ':(literal)' "$masked$hidden_files$hidden_folders")
if [ "$tree" = "$project" ]; then
    [ -z "$writable" ] || outer=.$newline$(in_tree ':(literal,exclude)' "$writable")
else
    signing=
fi
[ -z "$held_files" ] || sort_held "$@"
[ -n "$covered$outer$signing$overlooked" ] || exec_git "$@"

[ -z "$covered$overlooked" ] || [ "$HUTCH_GIT_MARKED" = "$tree" ] || handle_covered
if [ -n "$only_reads" ]; then
    run_git "$@"
    exit
fi

shift
[ -z "$covered$outer" ] || refuse_unless_writable "$@"
[ -z "$signing" ] || started=$(date +%s)
[ "$command" != commit ] || [ -z "$deleted" ] || stage_deletions_for_commit "$@"
before=$(at_top rev-parse -q --verify HEAD)
case $command in
pull | bisect) (intercept_children && exec_git "$command" "$@") ;;
clean) run_git clean $(spare_covered "$@") "$@" ;;
*) run_git "$command" "$@" ;;
esac
status=$?
case $command in add | stage | update-index) stage_deletions_after_add ;; esac
after=$(at_top rev-parse -q --verify HEAD)
[ "$after" = "$before" ] || [ -z "$covered$outer" ] || check_left_behind "$@"
[ -z "$signing" ] || explain_signing
exit "$status"
