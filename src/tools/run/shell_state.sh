# What a persistent call of the shell tool evaluates before its command, in bash 3.2 or later.
#
# Each call has a new bash, which loads a file of declarations and writes it anew as it ends. So a
# call has its own limits and streams, and no time-out, `exit` or `set -e` can lose the state.
# shell_state.c passes the HUTCH_ variables.

__hutch_line=$HUTCH_LINE __hutch_file=$HUTCH_STATE __hutch_saves=$HUTCH_SAVES
__hutch_cwd=$HUTCH_CWD __hutch_env=$HUTCH_ENV __hutch_env_names=$HUTCH_ENV_NAMES
unset HUTCH_PRELUDE HUTCH_LINE HUTCH_STATE HUTCH_SAVES HUTCH_CWD HUTCH_ENV HUTCH_ENV_NAMES

# Not with compgen, which would need a fork.
printf -v __hutch_all '"${!%s@}" ' {A..Z} {a..z} _
__hutch_list() {
    builtin eval "__hutch_names=($__hutch_all)"
}

__hutch_is_ours() {
    case $1 in
    __hutch_* | _ | BASH | BASH_[!EX]* | BASH_EXECUTION_STRING | BASHOPTS | BASHPID | SHELLOPTS) ;;
    DIRSTACK | EPOCH*TIME | EPOCHSECONDS | FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS) ;;
    PWD | RANDOM | SRANDOM | SECONDS) ;;
    *) return 1 ;;
    esac
}

# Only what differs from the start is saved, so that TERM and the like follow each call.
__hutch_list
for __hutch_name in "${__hutch_names[@]}"; do
    __hutch_is_ours "$__hutch_name" || printf -v "__hutch_was_$__hutch_name" %s "${!__hutch_name}"
done

__hutch_print_variables() {
    local __hutch_name __hutch_was
    __hutch_list
    for __hutch_name in "${__hutch_names[@]}"; do
        __hutch_was=__hutch_was_$__hutch_name
        if [[ $__hutch_name == __hutch_was_* ]]; then
            __hutch_name=${__hutch_name#__hutch_was_}
            [[ ${!__hutch_name+set} ]] || builtin echo "unset -v $__hutch_name"
        elif ! __hutch_is_ours "$__hutch_name" && [[ " $__hutch_env_names " != *" $__hutch_name "* ]]; then
            [[ ${!__hutch_was+set} && ${!__hutch_was} == "${!__hutch_name}" ]] ||
                builtin declare -p "$__hutch_name"
        fi
    done
    # That list lacks an associative array that has been declared and not yet filled.
    builtin declare -pA | while IFS= builtin read -r __hutch_name; do
        [[ ! $__hutch_name =~ ^declare\ -A\ [[:alnum:]_]+$ ]] || builtin echo "$__hutch_name"
    done
}

# The EXIT trap runs within the functions that were running, whose local variables hide the global
# ones. Each `unset` takes one away, until the one that has been marked with -t shows.
__hutch_drop_locals() {
    local __hutch_name __hutch_flags __hutch_frame __hutch_rest
    __hutch_list
    for __hutch_name in "${__hutch_names[@]}"; do
        ! __hutch_is_ours "$__hutch_name" && ! builtin test -R "$__hutch_name" &&
            builtin declare -gt "$__hutch_name" || continue
        for __hutch_frame in "${FUNCNAME[@]}"; do
            builtin declare -p "$__hutch_name" >"$__hutch_file.new" &&
                IFS=' ' builtin read -r _ __hutch_flags __hutch_rest <"$__hutch_file.new" || break
            [[ $__hutch_flags != *t* ]] && builtin unset -v "$__hutch_name" || break
        done
        builtin declare -g +t "$__hutch_name"
    done
}

__hutch_print_folders() {
    local __hutch_i
    for ((__hutch_i = ${#DIRSTACK[@]} - 1; __hutch_i > 0; __hutch_i--)); do
        builtin printf 'builtin pushd -n -- %q >/dev/null\n' "${DIRSTACK[__hutch_i]}"
    done
    [[ $PWD == "$__hutch_call_folder" ]] || __hutch_folder=$PWD
    builtin printf 'builtin cd -- %q 2>/dev/null || __hutch_gone=%q\n' "$__hutch_folder"{,}
}

__hutch_print_state() {
    builtin shopt -p
    builtin shopt -u nocasematch
    __hutch_print_folders
    builtin umask -p
    __hutch_print_variables
    builtin echo "$__hutch_outer"
    builtin unset -f __hutch_{list,is_ours,drop_locals,print_{variables,folders,state},save}
    # A function may have been read while extglob was on.
    builtin echo 'builtin shopt -s extglob'
    builtin declare -f
    builtin shopt -p extglob
    builtin alias -p
}

# The rename keeps the old state if this is killed halfway.
__hutch_save() {
    builtin set +aeuvxC -B
    __hutch_saves=
    builtin trap '' TERM
    [[ -d ${__hutch_file%/*} ]] || PATH=$__hutch_was_PATH builtin command mkdir -p "${__hutch_file%/*}"
    ((${#FUNCNAME[@]} < 2)) || __hutch_drop_locals
    __hutch_print_state >"$__hutch_file.new" &&
        PATH=$__hutch_was_PATH builtin command mv -f "$__hutch_file.new" "$__hutch_file"
}
__hutch_unsaved="The shell's state could not be saved, and is as before this command"

shopt -s expand_aliases
[[ ! -f $__hutch_file ]] || . "$__hutch_file"
__hutch_folder=$PWD

# The call's own `env` and `cwd` are not kept.
if [[ $__hutch_env_names ]]; then
    __hutch_outer="unset -v $__hutch_env_names; $(builtin eval "builtin declare -p $__hutch_env_names" 2>/dev/null)"
    builtin eval "$__hutch_env"
fi
builtin trap '{ [[ ! $__hutch_saves ]] || __hutch_save; } 2>/dev/null ||
    builtin echo "$__hutch_unsaved" >&2' EXIT
if [[ $__hutch_cwd ]]; then
    builtin cd -- "$__hutch_cwd" || exit
    __hutch_call_folder=$PWD
elif [[ $__hutch_gone ]]; then
    builtin echo "The command has not run, because the shell's folder is gone: $__hutch_gone" >&2
    builtin echo "The shell is now in $PWD" >&2
    exit 1
fi
