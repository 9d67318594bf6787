# Completion for hutch in fish. `hutch complete` says what the word at the cursor may be.

function __hutch_complete
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l program $words[1]
    command --query -- $program; or set program hutch
    set -l answer (command $program complete -- $words[2..] "$typed" 2>/dev/null)

    set -l flag (string match --regex -- '^--[^=]*=' "$typed")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$typed")
    set -l found $answer[2..]
    switch "$answer[1]"
        case 'command *'
            set -l first (math (string split ' ' $answer[1])[2] + 1)
            complete --do-complete (string join -- ' ' (string escape -- $words[$first..]) "$typed")
            return
        case files
            # What fish offers for a program that it does not know is paths.
            set --append found (complete --do-complete "__hutch_unknown_program $value")
        case folders
            set --append found (__fish_complete_directories "$value" '')
    end
    string join -- \n "$flag"$found
end

complete --command hutch --no-files --arguments '(__hutch_complete)'
