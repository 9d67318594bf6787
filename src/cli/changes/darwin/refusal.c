/* On macOS these are kept out of the help, and say why they cannot work. */
#include "changes/darwin/refusal.h"

#include "cli/cli.h"

static int refuse(const Arguments *arguments UNUSED, Error *err)
{
    return refuse_changes("this command", err);
}

#define REFUSED(word)                                                                              \
    (&(const Subcommand){.name = word, .usage = "NAME", .max_words = -1, .run = refuse})

const Subcommand *const changes_subcommands[] = {
    REFUSED("diff"),     REFUSED("apply"),   REFUSED("undo"), REFUSED("discard"),
    REFUSED("snapshot"), REFUSED("restore"), REFUSED("fork"), NULL,
};
