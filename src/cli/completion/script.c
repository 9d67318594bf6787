#include "cli/completion/commands.h"

static const char bash[] = {
#include "cli/completion/hutch.bash.h"
    '\0'};
static const char zsh[] = {
#include "cli/completion/hutch.zsh.h"
    '\0'};
static const char fish[] = {
#include "cli/completion/hutch.fish.h"
    '\0'};

static const struct {
    const char *shell;
    const char *script;
} scripts[] = {{"bash", bash}, {"zsh", zsh}, {"fish", fish}};

static int print_script(const Arguments *arguments, Error *err)
{
    const char *shell = arguments->words.items[0];
    for (size_t i = 0; i < COUNT(scripts); i++) {
        if (!same(scripts[i].shell, shell))
            continue;
        AUTO_BUF Buf text = {0};
        buf_puts(&text, scripts[i].script);
        return print_text(&text, err);
    }
    fail(err, "usage", "there is no completion for the shell \"%s\"", shell);
    return with_fix(err, "hutch completion %s", completion_subcommand.usage);
}

const Subcommand completion_subcommand = {
    .name = "completion",
    .usage = "bash|zsh|fish",
    .summary = "print a shell's completion script",
    .details = "`make install` and the Debian package put these where the shells find them.\n"
               "After `pip install`, load one from your shell's start-up file.",
    .example = "eval \"$(hutch completion bash)\"",
    .min_words = 1,
    .max_words = 1,
    .run = print_script,
};
