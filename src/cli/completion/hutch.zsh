#compdef hutch
# Completion for hutch in zsh. `hutch complete` says what the word at the cursor may be.

_hutch() {
    local program=${(Q)words[1]} line result=1
    local -a answer whole unfinished
    whence -p -- $program >/dev/null || program=hutch
    answer=("${(@f)$(command $program complete -- "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")

    if [[ $answer[1] == command* ]]; then
        local -i place=${answer[1]#command }
        shift place words
        ((CURRENT -= place))
        _normal
        return
    fi

    [[ $PREFIX == --*=* ]] && compset -P 1 '*='
    for line in $answer[2,-1]; do
        line=${${line//:/\\:}/$'\t'/:}
        if [[ $line == *'\::'* ]]; then unfinished+=$line; else whole+=${line%:}; fi
    done
    _describe -t words word whole -- unfinished -S '' && result=0
    case $answer[1] in
    files) _files && result=0 ;;
    folders) _files -/ && result=0 ;;
    esac
    return result
}

# The file is either loaded as the function's body, or sourced.
if [[ $funcstack[1] == _hutch ]]; then
    _hutch "$@"
else
    compdef _hutch hutch
fi
