/* `hutch logs` and `hutch kill`. */
#include <limits.h>
#include <signal.h>
#include <strings.h>

#include "cli/workspace/commands.h"
#include "workspace/job_client.h"

static const struct {
    const char *name;
    int number;
} signals[] = {
    {"HUP", SIGHUP},   {"INT", SIGINT},   {"QUIT", SIGQUIT}, {"KILL", SIGKILL}, {"USR1", SIGUSR1},
    {"USR2", SIGUSR2}, {"TERM", SIGTERM}, {"CONT", SIGCONT}, {"STOP", SIGSTOP},
};

/* 0 unless the word is a number above that. */
static int positive_number(const char *word)
{
    long number = word[strspn(word, "0123456789")] ? 0 : strtol(word, NULL, 10);
    return number <= INT_MAX ? (int)number : 0;
}

static int parse_job(const Arguments *arguments, Error *err)
{
    int id = positive_number(arguments->words.items[1]);
    if (id)
        return id;
    fail(err, "usage", "\"%s\" is not the number of a job", arguments->words.items[1]);
    return with_fix(err, "hutch ps %s lists them", arguments->words.items[0]);
}

static int parse_signal(const char *word, Error *err)
{
    const char *name = strncasecmp(word, "SIG", 3) == 0 ? word + 3 : word;
    for (size_t i = 0; i < COUNT(signals); i++)
        if (strcasecmp(signals[i].name, name) == 0)
            return signals[i].number;
    if (positive_number(word))
        return positive_number(word);
    fail(err, "usage", "\"%s\" is not a signal", word);
    return with_fix(err, "give a number, or a name such as TERM, INT or HUP");
}

static int run_logs(const Arguments *arguments, Error *err)
{
    int id = parse_job(arguments, err);
    AUTO_SANDBOX Sandbox *workspace =
        id < 0 ? NULL : workspace_open(arguments->words.items[0], NULL, 0, err);
    bool follow = arguments_has(arguments, "follow");
    uint64_t printed = 0;
    for (uint64_t offset = 0; workspace;) {
        AUTO_BUF Buf piece = {0};
        AUTO_JSON json_t *job =
            job_read(workspace, id, &offset, SIZE_MAX, &piece, follow ? -1 : 0, err);
        if (!job || print_text(&piece, err) < 0)
            break;
        printed += piece.size;
        bool has_more = offset < (uint64_t)json_integer_value(json_object_get(job, "log_bytes"));
        if (has_more || (follow && json_is_true(json_object_get(job, "running"))))
            continue;
        return printed < offset ? job_fail_gap(id, offset - printed, err) : 0;
    }
    return -1;
}

static int run_kill(const Arguments *arguments, Error *err)
{
    const char *word = arguments_value(arguments, "signal");
    int signal = word ? parse_signal(word, err) : 0;
    int id = signal < 0 ? -1 : parse_job(arguments, err);
    AUTO_SANDBOX Sandbox *workspace =
        id < 0 ? NULL : workspace_open(arguments->words.items[0], NULL, 0, err);
    return workspace ? job_kill(workspace, id, signal, err) : -1;
}

static const Flag logs_flags[] = {{"follow", NULL, "go on printing until the job ends"}, {0}};

const Subcommand logs_subcommand = {
    .name = "logs",
    .usage = "NAME JOB [--follow]",
    .summary = "print a job's output",
    .details = "It has stdout and stderr in the order of writing. Past 64 MiB the middle is left\n"
               "out, and the exit status is 125.",
    .example = "hutch logs chat-42 1 --follow",
    .flags = logs_flags,
    .min_words = 2,
    .max_words = 2,
    .run = run_logs,
};

static const Flag kill_flags[] = {
    {"signal", "SIGNAL", "only send this signal to the job's process group"},
    {0},
};

const Subcommand kill_subcommand = {
    .name = "kill",
    .usage = "NAME JOB [--signal SIGNAL]",
    .summary = "end a job and all that it started",
    .example = "hutch kill chat-42 1",
    .flags = kill_flags,
    .min_words = 2,
    .max_words = 2,
    .run = run_kill,
};
