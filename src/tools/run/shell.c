#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"
#include "policy/variable.h"
#include "tools/run/report.h"
#include "tools/run/shell_state.h"
#include "tools/run/watch.h"
#include "workspace/files.h"

/* The kernel takes no argument of more than 128 KiB, and a here-document can be longer. */
enum {
    LONGEST_ARGUMENT = 100 * 1024
};

static const char *choose_shell(Toolbox *toolbox)
{
    if (toolbox->shell)
        return toolbox->shell;
    Error err;
    AUTO_COMMAND Command *probe =
        query_command(toolbox, (const char *[]){"bash", "-c", ":", NULL}, &err);
    AUTO_RESULT Result *result = probe ? sandbox_exec(toolbox->sandbox, probe) : NULL;
    if (result && result->status == STATUS_EXITED)
        toolbox->shell = "bash";
    else if (result && result->status == STATUS_NOT_STARTED &&
             same(result->error.code, "not_found"))
        toolbox->shell = "sh";
    return toolbox->shell ?: "bash";
}

/* Saves a long command line inside, and gives a short one that runs it and removes the file. */
static const char *shorten(Toolbox *toolbox, Arena *arena, const char *line, Error *err)
{
    const char *path =
        arena_printf(arena, "%s/command-%u.sh", toolbox->scratch, ++toolbox->commands_saved);
    if (file_save(toolbox->sandbox, path, line, strlen(line), err) < 0)
        return NULL;
    AUTO_BUF Buf quoted = {0};
    text_add_quoted(&quoted, path);
    return arena_printf(arena, "eval \"$(cat %s; rm -f %s)\"", buf_text(&quoted),
                        buf_text(&quoted));
}

static bool has_word(const char *line, const char *word)
{
    for (const char *at = strstr(line, word); at; at = strstr(at + 1, word))
        if ((at == line || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

/*
 * `pkill -f server; ./server` would find its own words in the shell's arguments, and end there.
 * Other lines stay arguments: only then does the shell exec the last program, whose signal and
 * limits are thus the command's own.
 */
static bool searches_processes(const char *line)
{
    return has_word(line, "pkill") || has_word(line, "pgrep") || has_word(line, "ps");
}

static const char hidden_line[] = "__0=$HUTCH_LINE; unset HUTCH_LINE; eval \" $__0\"";

static int pass_hidden(Command *command, const char *line, Error *err)
{
    command->last_word_shown = arena_copy(&command->arena, line);
    return command_set(command, "env", arena_printf(&command->arena, "HUTCH_LINE=%s", line), err);
}

/*
 * Nobody would close the editor that `git rebase --continue` opens or the pager of `git log`, or
 * read a terminal's codes where there is no terminal.
 */
static int go_unattended(const Toolbox *toolbox, const ToolCall *call, Command *command, Error *err)
{
    const Policy *policy = sandbox_plan(toolbox->sandbox)->policy;
    bool has_terminal = call_flag(call, "terminal");
    if ((has_terminal && command_set(command, "terminal", "120x40", err) < 0) ||
        (!policy_sets_variable(policy, "EDITOR") &&
         command_assign(command, "EDITOR=true", err) < 0))
        return -1;
    if (policy_sets_variable(policy, has_terminal ? "PAGER" : "TERM"))
        return 0;
    return command_assign(command, has_terminal ? "PAGER=cat" : "TERM=dumb", err);
}

static Limits shell_limits(const Toolbox *toolbox, const ToolCall *call)
{
    Limits limits = call_limits(toolbox, call);
    const Limits *usual = &sandbox_plan(toolbox->sandbox)->limits;
    if (call_flag(call, "background")) {
        limits.max_output = usual->max_output;
        if (call_number(call, "timeout", 0) == 0)
            limits.timeout_us = usual->timeout_us;
    }
    return limits;
}

static Command *shell_command(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *line = call_text(call, "command");
    bool is_long = strlen(line) > LONGEST_ARGUMENT;
    bool keeps_state = call_flag(call, "persistent");
    bool hide = keeps_state || (!is_long && searches_processes(line));
    if (is_long)
        line = shorten(toolbox, &arena, line, err);
    if (!line || arena.failed)
        return NULL;

    Limits limits = shell_limits(toolbox, call);
    const char *script = keeps_state ? SHELL_STATE_LINE : hide ? hidden_line : line;
    const char *argv[] = {choose_shell(toolbox), "-c", "--", script, NULL};
    AUTO_COMMAND Command *command = tool_command(toolbox, argv, &limits, err);
    if (!command || command_prepare_streams(command, toolbox, call, err) < 0 ||
        go_unattended(toolbox, call, command, err) < 0 ||
        (keeps_state ? shell_state_prepare : command_take_settings)(command, toolbox, call, err) <
            0 ||
        (hide && pass_hidden(command, line, err) < 0))
        return NULL;
    return TAKE(command);
}

static json_t *run_command(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    AUTO_COMMAND Command *command = shell_command(toolbox, call, err);
    if (!command)
        return NULL;
    if (call_flag(call, "background"))
        return job_start_reply(toolbox, command, err);

    AUTO_CHANGE_SEARCH ChangeSearch search;
    change_search_begin(&search, toolbox);
    AUTO_RESULT Result *result = watch_command(toolbox, command, (Watch){.call = call});
    return report_reply(toolbox, call, result, &search, NULL);
}

static json_t *run_shell(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    bool keeps_state = call_flag(call, "persistent");
    if (keeps_state && !same(choose_shell(toolbox), "bash")) {
        fail(err, "no_bash", "a persistent shell needs bash, which is not on the PATH inside");
        with_fix(err, "leave `persistent` out, and give `cwd` and `env` with each call");
        return NULL;
    }
    if (call_check_folder(toolbox, call, err) < 0)
        return NULL;
    if (!keeps_state || call_flag(call, "background"))
        return run_command(toolbox, call, err);
    uint64_t deadline_us = now_us() + call_limits(toolbox, call).timeout_us;
    if (turn_take(&toolbox->shell_turn, call->cancel_fd, deadline_us, err) < 0)
        return NULL;
    json_t *reply = run_command(toolbox, call, err);
    turn_give(&toolbox->shell_turn);
    return reply;
}

static const Parameter parameters[] = {
    {"command", PARAMETER_TEXT, true, "The command line."},
    {"timeout", PARAMETER_SECONDS, false,
     "Seconds until it is ended, with all that it started. Usually 300, and none for a job."},
    {"background", PARAMETER_FLAG, false,
     "Return at once with a number for the job tool. For servers and long work."},
    {"persistent", PARAMETER_FLAG, false,
     "Keep the folder, variables and functions from one persistent call to the next."},
    {"terminal", PARAMETER_FLAG, false, "Give it a terminal, for programs that need one."},
    {"stdin", PARAMETER_BYTES, false, "Its standard input, which is otherwise empty."},
    CWD_PARAMETER,
    ENV_PARAMETER,
    MAX_CHARACTERS_PARAMETER,
    {0},
};

const Tool shell_tool = {
    .name = "shell",
    .title = "Run a shell command",
    .description =
        "Run a bash command in the sandbox. Each call starts in the working folder with a new "
        "shell: files and background processes stay, `cd` and variables only with `persistent`. "
        "Returns the exit "
        "code, the output and the files it made or changed; new images are shown. Long output is "
        "cut in the middle and saved in a file that the reply names.",
    .traits = TOOL_DESTRUCTIVE | TOOL_USES_NETWORK,
    .parameters = parameters,
    .result_schema = "{" REPORT_SCHEMA_FIELDS ", " JOB_SCHEMA_FIELDS "}",
    .run = run_shell,
};
