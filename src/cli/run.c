#include "workspace/run.h"
#include "cli/foreground.h"
#include "cli/subcommands.h"
#include "monitor/monitor.h"
#include "sandbox/monitor.h"

static Process *start(void *policy, const Command *command, Error *err)
{
    return run_start(policy, command, err);
}

static int run(const Arguments *arguments, Error *err)
{
    if (!arguments->command) {
        fail(err, "usage", "there is no command to run");
        with_fix(err, "hutch run -- COMMAND, as in: hutch run -- bash");
        return foreground_refuse(arguments, err);
    }
    AUTO_COMMAND Command *command = command_new(arguments->command);
    if (!command)
        return fail_memory(err);
    const char *cwd = arguments_value(arguments, "cwd");
    if (cwd && command_set(command, "cwd", cwd, err) < 0)
        return foreground_refuse(arguments, err);
    /* Copy-on-write starts a thread before the monitor is needed. */
    if (!policy_flag(arguments->policy, OPT_COW))
        monitor_allow_fork(monitor_main);
    return foreground_run(arguments, command, start, arguments->policy);
}

const Subcommand run_subcommand = {
    .name = "run",
    .usage = "[OPTIONS] -- COMMAND...",
    .summary = "run one command in a fresh sandbox",
    .details =
        "The command can write the current folder, read the system and your toolchains, and\n"
        "reach nothing else. The exit status is its own; 124 after a time limit, 125 if\n"
        "hutch refused, 126 if it cannot be executed, and 127 if it was not found.",
    .example = "hutch run --timeout 5m --allow-host example.com -- make test",
    .flags = (const Flag[]){FOREGROUND_FLAGS, {0}},
    .policy = TAKES_RUN_POLICY,
    .takes_command = true,
    .run = run,
};

static int run_monitor(const Arguments *arguments UNUSED, Error *err)
{
    return monitor_main(err);
}

const Subcommand monitor_subcommand = {.name = MONITOR_SUBCOMMAND, .usage = "", .run = run_monitor};
