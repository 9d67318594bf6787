#include <sys/stat.h>

#include "base/path.h"
#include "cli/foreground.h"
#include "cli/hints.h"
#include "cli/workspace/commands.h"
#include "workspace/job_client.h"

/* The stored TERM describes the terminal that the workspace was made on, if there was one. */
static int describe_our_terminal(const Arguments *arguments, Command *command, Error *err)
{
    const char *name = getenv("TERM");
    if (!name || arguments_has(arguments, "detach") || arguments_has(arguments, "json") ||
        !(isatty(STDOUT_FILENO) || isatty(STDERR_FILENO)))
        return 0;
    AUTO_BUF Buf variable = {0};
    buf_printf(&variable, "TERM=%s", terminal_name_inside(name));
    return variable.failed ? fail_memory(err) : command_set(command, "env", variable.data, err);
}

/* Somebody who is in a subfolder of the workdir means that subfolder, as with `hutch run`. */
static int choose_folder(const Arguments *arguments, const char *workdir, Command *command,
                         Error *err)
{
    const char *cwd = arguments_value(arguments, "cwd");
    if (cwd && command_set(command, "cwd", cwd, err) < 0)
        return -1;
    AUTO_FREE char *here = workdir ? getcwd(NULL, 0) : NULL;
    if (!here || !path_within(here, workdir) || same(here, workdir))
        return 0;
    AUTO_ARENA Arena arena = {0};
    const char *folder = path_join(&arena, path_below(here, workdir), cwd ?: "");
    return arena.failed ? fail_memory(err) : command_set(command, "cwd", folder, err);
}

static Command *make_command(const Arguments *arguments, Error *err)
{
    AUTO_COMMAND Command *command = check_memory(command_new(arguments->command), err);
    if (!command || describe_our_terminal(arguments, command, err) < 0 ||
        policy_merge(command->options, arguments->policy, err) < 0)
        return NULL;
    return TAKE(command);
}

static int detach(const Arguments *arguments, Sandbox *workspace, const Command *command,
                  Error *err)
{
    int id = job_start(workspace, command, err);
    if (id < 0)
        return -1;
    if (arguments_has(arguments, "json")) {
        AUTO_JSON json_t *job = job_wait(workspace, id, 0, err);
        return job ? print_json(job, err) : -1;
    }
    AUTO_BUF Buf line = {0};
    buf_printf(&line, "%d\n", id);
    return print_text(&line, err);
}

static Process *start(void *workspace, const Command *command, Error *err)
{
    mode_t mask = umask(0);
    umask(mask);
    Command with_mask = *command;
    with_mask.umask = &mask;
    return process_start(workspace, &with_mask, err);
}

static int run_exec(const Arguments *arguments, Error *err)
{
    bool detached = arguments_has(arguments, "detach");
    if (!arguments->command) {
        fail(err, "usage", "there is no command to run");
        with_fix(err, "for a shell: hutch exec %s -- bash", arguments->words.items[0]);
        return foreground_refuse(arguments, err);
    }
    if (detached && arguments_has(arguments, "report")) {
        fail(err, "usage", "--report cannot go with --detach, which does not wait for a result");
        return with_fix(err, "hutch ps %s --json has each job's", arguments->words.items[0]);
    }
    AUTO_COMMAND Command *command = make_command(arguments, err);
    const char *workdir = NULL;
    AUTO_SANDBOX Sandbox *workspace =
        command ? connect_in_view(arguments->words.items[0], command, &workdir, err) : NULL;
    bool is_ready = workspace && choose_folder(arguments, workdir, command, err) == 0;
    if (is_ready && !detached)
        return foreground_run(arguments, command, start, workspace);
    if (is_ready && detach(arguments, workspace, command, err) == 0)
        return 0;
    hint_other_workspaces(err);
    return foreground_refuse(arguments, err);
}

static const Flag flags[] = {
    FOREGROUND_FLAGS,
    {"detach", NULL, "leave it running as a job, and print the job's number"},
    {0},
};

const Subcommand exec_subcommand = {
    .name = "exec",
    .usage = "NAME [OPTIONS] -- COMMAND...",
    .summary = "run a command in a workspace",
    .details = "From a subfolder of its workdir, the command starts in that subfolder.\n"
               "It returns when the command ends. What the command leaves running stays, unless it "
               "ran out of time or was cancelled.",
    .example = "hutch exec chat-42 --timeout 5m -- make test",
    .flags = flags,
    .policy = TAKES_CALL_POLICY,
    .min_words = 1,
    .max_words = 1,
    .takes_command = true,
    .run = run_exec,
};
