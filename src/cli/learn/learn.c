/* `hutch learn`, as help and completion know it. The tracer is hutch-learn, in main.c. */
#include "cli/subcommands.h"

static int run(const Arguments *arguments UNUSED, Error *err)
{
#ifdef __linux__
    return subcommand_pass_on("hutch-learn", arguments, err);
#else
    return fail(err, "usage", "`hutch learn` needs Linux, where it can trace a command");
#endif
}

const Subcommand learn_subcommand = {
    .name = "learn",
    .usage = "[POLICY] [--output FILE] -- COMMAND...",
    .summary = "run a command that you trust, and write the policy that it needs",
    .details = "The command runs OUTSIDE any sandbox, and is traced. What it opens and dials is\n"
               "added to the given policy. Without --output the policy goes to stdout, and the\n"
               "command's output to stderr. The exit status is the command's.",
    .example = "hutch learn --output policy.json -- make test",
    .flags = (const Flag[]){{"output", "FILE", "write the policy to this file"}, {0}},
    .policy = TAKES_RUN_POLICY,
    .passes_on = true,
    .run = run,
};
