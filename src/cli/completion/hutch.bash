# Completion for hutch in bash. `hutch complete` says what the word at the cursor may be.

# Bash splits words at "=" and ":" too. Sets `words` to the whole ones up to the cursor, and
# `starts` to the place of each in COMP_WORDS.
_hutch_join_words() {
    local rest=${COMP_LINE:0:COMP_POINT} trimmed piece i
    for ((i = 0; i <= COMP_CWORD; i++)); do
        trimmed=${rest#"${rest%%[![:space:]]*}"}
        piece=${trimmed:0:${#COMP_WORDS[i]}}
        if ((i > 0)) && [[ $trimmed == "$rest" ]]; then
            words[${#words[@]} - 1]+=$piece
        else
            words+=("$piece")
            starts+=("$i")
        fi
        rest=${trimmed:${#piece}}
    done
}

_hutch() {
    local program=$1 typed=$2 words=() starts=() kind='' place='' word
    COMPREPLY=()
    _hutch_join_words
    type -P -- "$program" >/dev/null || program=hutch
    local value=${words[${#words[@]} - 1]}
    [[ $value == --*=* ]] && value=${value#*=}
    {
        read -r kind place
        while IFS=$'\t' read -r word _; do
            [[ $word == "$value"* ]] && COMPREPLY+=("$typed${word#"$value"}")
        done
    } < <("$program" complete -- "${words[@]:1}" 2>/dev/null)

    case $kind in
    command)
        if declare -F _command_offset >/dev/null; then
            _command_offset "${starts[place]}"
        elif ((place == ${#words[@]} - 1)); then
            while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -c -- "$typed")
        else
            compopt -o default
        fi
        ;;
    folders) compopt -o dirnames ;;
    files)
        # Readline completes paths only where there is no other candidate.
        compopt -o default
        if ((${#COMPREPLY[@]})); then
            compopt -o nospace
            while IFS= read -r word; do
                COMPREPLY+=("$word")
                compopt -o filenames
            done < <(compgen -f -- "$typed")
        fi
        ;;
    esac
    return 0
}

complete -F _hutch hutch
