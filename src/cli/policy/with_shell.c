/*
 * `hutch with-shell`: an agent runs on the host, and the shell that it starts runs in a workspace.
 * Clients take the path of one program as their shell, so a script stands in for bash.
 */
#include <fcntl.h>

#include "base/path.h"
#include "base/random.h"
#include "base/replace.h"
#include "base/text.h"
#include "base/tree.h"
#include "cli/policy/profile.h"
#include "cli/workspace/commands.h"
#include "os/spawn.h"
#include "policy/plan.h"
#include "workspace/workspace.h"

/* Claude Code ends each command by writing to a file of the host's, which would fail inside. */
#define DROP_CWD_NOTE                                                                              \
    "for word; do shift; set -- \"$@\" \"${word%' && pwd -P >| '*/claude-*-cwd*}\"; done\n"

/*
 * It lies in the state folder, which no sandbox sees. It outlives the workspace and then fails,
 * since a client whose shell is missing falls back to the host's.
 */
static const char *write_shell(Arena *arena, const char *name, Error *err)
{
    const char *hutch = program_path(PROGRAM_COMMAND, err);
    if (!hutch)
        return NULL;
    const char *state = state_folder(arena, (const char *const *)environ);
    AUTO_BUF Buf script = {0};
    buf_puts(&script, "#!/bin/sh\n" DROP_CWD_NOTE "HUTCH_STATE_DIR=");
    text_add_quoted(&script, state);
    buf_puts(&script, " exec ");
    text_add_quoted(&script, hutch);
    buf_puts(&script, " exec ");
    text_add_quoted(&script, name);
    buf_puts(&script, " -- bash \"$@\"\n");

    const char *folder = arena_printf(arena, "%s/shells/%s", state, name);
    const char *path = path_join(arena, folder, "bash");
    const char *draft = arena_printf(arena, "%s.%llx", path, (unsigned long long)random_for_name());
    if (script.failed || arena->failed)
        fail_memory(err);
    else if (tree_make(AT_FDCWD, folder, 0700) < 0 ||
             replace_at(AT_FDCWD, path, &script, (Replacement){draft, 0700}) < 0)
        fail_errno(err, "write %s", path);
    else
        return path;
    return NULL;
}

static int start(const char *name, Error *err)
{
    AUTO_SANDBOX Sandbox *workspace = workspace_open(name, NULL, 0, err);
    return workspace ? start_in_view(workspace, err) : -1;
}

/* The program's name, or with `npx -y @scope/tool@1` the package's. */
static const char *client_name(Arena *arena, const char *const *command)
{
    static const char *const launchers[] = {"npx", "pnpx", "bunx"};
    const char *name = path_name(*command);
    if (is_one_of(name, launchers, COUNT(launchers)))
        while (*++command && *(name = *command) == '-')
            continue;
    name = path_name(name);
    return arena_slice(arena, name, strcspn(name, "@"));
}

/* These would ignore the variables, and so run every command on the host. */
static int check_client(const char *client, Error *err)
{
    if (same(client, "gemini-cli"))
        client = "gemini";
    if (!same(client, "codex") && !same(client, "gemini"))
        return 0;
    fail(err, "usage", "%s cannot be told which shell to use", client);
    return with_fix(err, "hutch run --profile %s -- %s", client, client);
}

static int run(const Arguments *arguments, Error *err)
{
    const char *name = arguments->words.items[0];
    const char *const *command = arguments->command;
    if (!command) {
        fail(err, "usage", "there is no agent to start");
        return with_fix(err, "hutch with-shell %s -- claude", name);
    }
    AUTO_ARENA Arena arena = {0};
    if (check_client(client_name(&arena, command), err) < 0 || start(name, err) < 0)
        return -1;
    const char *shell = write_shell(&arena, name, err);
    if (!shell)
        return -1;
    if (setenv("SHELL", shell, 1) == 0 && setenv("CLAUDE_CODE_SHELL", shell, 1) == 0)
        execvp(command[0], (char *const *)command);
    return fail_errno(err, "start %s", command[0]);
}

const Subcommand with_shell_subcommand = {
    .name = "with-shell",
    .usage = "NAME -- COMMAND...",
    .summary = "run an agent on the host, with its shell in a workspace",
    .details = "The agent itself is NOT confined, nor are its tools for files and the web. It is "
               "given $SHELL and $CLAUDE_CODE_SHELL, which Claude Code and opencode follow.",
    .example = "hutch with-shell dev -- sh -c '$SHELL -c hostname'",
    .min_words = 1,
    .max_words = 1,
    .takes_command = true,
    .run = run,
};
