#include "cli/foreground.h"

#include <signal.h>

#include "base/clock.h"
#include "base/path.h"
#include "cli/report.h"
#include "cli/signals.h"
#include "policy/variable.h"
#include "workspace/listing.h"
#include "workspace/run.h"

enum {
    LIST_AFTER_MS = 500, /* a run that ends sooner touches no file for `hutch ls` */
    MAX_DENIED_SHOWN = 5
};

static void print_lines(const json_t *lines, size_t first)
{
    for (size_t i = first; i < json_array_size(lines); i++)
        print_note("%s", json_string_value(json_array_get(lines, i)) ?: "");
}

/*
 * A model may be reading this terminal, so what is printed never depends on whether the host has
 * the file. Off a terminal, only a write that was refused is worth a line on stderr.
 */
static bool is_worth_printing(const json_t *entry, bool is_terminal)
{
    const char *fix = json_get_text(entry, "fix") ?: "";
    return is_terminal || (same(json_get_text(entry, "kind") ?: "", "file") &&
                           (strstr(fix, "--write ") || strstr(fix, "--mount-rw ")));
}

static void print_denied(const json_t *denied, bool is_terminal)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(denied); i++) {
        const json_t *entry = json_array_get(denied, i);
        const char *fix = json_get_text(entry, "fix") ?: "";
        if (!is_worth_printing(entry, is_terminal) || ++count > MAX_DENIED_SHOWN)
            continue;
        if (json_get_text(entry, "reason"))
            print_note("%s; fix: %s", json_get_text(entry, "reason"), fix);
        else
            print_note("refused %s; to allow it: %s", json_get_text(entry, "target") ?: "", fix);
    }
    if (count > MAX_DENIED_SHOWN)
        print_note("refused %zu more; --report lists them", count - MAX_DENIED_SHOWN);
}

/* The caller's shell sees hutch exit, and so keeps the "Segmentation fault" that it would print. */
static void print_crash(const Result *result)
{
    if (result->status == STATUS_SIGNALED && result->signal != SIGINT && result->signal != SIGPIPE)
        print_note("the command was ended by signal %d (%s)", result->signal,
                   strsignal(result->signal));
}

static void print_footer(const Result *result, size_t warned)
{
    AUTO_BUF Buf end = {0};
    result_describe_end(result, &end);
    print_lines(result->warnings, warned);
    bool is_terminal = isatty(STDERR_FILENO);
    /* The error has the fix of a command that did not start. */
    if (result->status != STATUS_NOT_STARTED)
        print_denied(result->denied, is_terminal);
    if (is_terminal)
        print_crash(result);
    if (end.size)
        print_note("%s", buf_text(&end));
    if (result->has_error)
        print_error(&result->error);
    print_lines(result->notes, 0);
}

static bool print_piece(void *err, Buf *text)
{
    bool is_printed = print_text(text, err) == 0;
    buf_resize(text, 0);
    return is_printed;
}

/* Indented for a person. For a program it may be large, and goes out piece by piece. */
static int print_result(const Result *result, Error *err)
{
    if (isatty(STDOUT_FILENO)) {
        AUTO_JSON json_t *whole = result_to_json(result, true);
        return print_json(whole, err);
    }
    fail_memory(err); /* unless print_piece gives another cause */
    AUTO_JSON_WRITER JsonWriter writer = {.flush = print_piece, .context = err};
    result_write(&writer, result);
    buf_putc(&writer.text, '\n');
    return writer.text.failed ? -1 : print_text(&writer.text, err);
}

static int conclude(const Arguments *arguments, const ReportFile *report, const Result *result,
                    size_t warned)
{
    Error err;
    bool wants_json = arguments_has(arguments, "json");
    AUTO_JSON json_t *brief = report->path ? result_to_json(result, false) : NULL;
    if (!wants_json)
        print_footer(result, warned);
    if ((!wants_json || print_result(result, &err) == 0) && report_write(report, brief, &err) == 0)
        return result_shell_status(result);
    print_error(&err);
    return EXIT_REFUSED;
}

static int refuse(const Arguments *arguments, const ReportFile *report, const Error *err)
{
    AUTO_RESULT Result *result = result_refused(err);
    if (result)
        return conclude(arguments, report, result, 0);
    print_error(err);
    return EXIT_REFUSED;
}

int foreground_refuse(const Arguments *arguments, const Error *err)
{
    Error lesser;
    CLEANUP(report_close) ReportFile report;
    report_open(&report, arguments_value(arguments, "report"), &lesser);
    return refuse(arguments, &report, err);
}

/* Bash's own prompt would not tell a person that this shell is the confined one. */
static int mark_prompt(const Arguments *arguments, Command *command, Error *err)
{
    if (!same(arguments->command[0], "bash") || arguments->command[1] || !isatty(STDIN_FILENO))
        return 0;
    return policy_sets_variable(arguments->policy, "PS1")
               ? 0
               : command_set(command, "env", "PS1=(hutch) \\w\\$ ", err);
}

/* Only one of the system's for terminals: another would not start inside, as the default does. */
static int pass_editor(const Arguments *arguments, Command *command, Error *err)
{
    static const char *const editors[] = {"vi", "vim", "nvim", "nano", "micro", "joe", "mg", "hx"};
    const char *name = path_name(getenv("VISUAL") ?: getenv("EDITOR") ?: "");
    if (!is_one_of(name, editors, COUNT(editors)) || !isatty(STDIN_FILENO) ||
        arguments_has(arguments, "json") || policy_sets_variable(arguments->policy, "EDITOR"))
        return 0;
    AUTO_ARENA Arena arena = {0};
    if (access(path_join(&arena, "/usr/bin", name), X_OK) < 0)
        return 0;
    return command_set(command, "env", arena_printf(&arena, "EDITOR=%s", name), err);
}

/* The command has this terminal, and could fake a question on it. So none is ever asked here. */
static void note_where_to_answer(const Process *process)
{
    AUTO_ARENA Arena arena = {0};
    const char *name = run_store(process) ? listing_name(run_store(process), &arena) : NULL;
    if (name && isatty(STDERR_FILENO))
        print_note("unlisted hosts wait for you; in a second terminal: hutch answer %s", name);
}

static const Result *await_end(Process *process, const Command *command)
{
    const Result *result = NULL;
    for (uint64_t moment_us = deadline_in_ms(LIST_AFTER_MS); !result && now_us() < moment_us;)
        result = hutch_process_wait(process, ms_until(moment_us));
    Error ignored; /* it runs as well without a name */
    if (!result)
        best_effort(run_list(process, command, &ignored));
    while (!result)
        result = hutch_process_wait(process, -1);
    return result;
}

int foreground_run(const Arguments *arguments, Command *command, Starter start, void *context)
{
    Error err;
    CLEANUP(report_close) ReportFile report;
    if (report_open(&report, arguments_value(arguments, "report"), &err) < 0 ||
        mark_prompt(arguments, command, &err) < 0 || pass_editor(arguments, command, &err) < 0)
        return refuse(arguments, &report, &err);
    command->needs_whole_output = true;
    command->terminal = !arguments_has(arguments, "json");
    for (int stream = 0; stream < (command->terminal ? 3 : 1); stream++)
        command->fds[stream] = stream;

    signals_hold();
    AUTO_PROCESS Process *process = start(context, command, &err);
    if (!process) {
        signals_release();
        return refuse(arguments, &report, &err);
    }
    /* Whoever is about to work in a weak sandbox should hear that first. */
    if (!arguments_has(arguments, "json"))
        print_lines(process_warnings(process), 0);
    note_where_to_answer(process);
    signals_forward_to(process);
    const Result *result = await_end(process, command);
    signals_release();
    return conclude(arguments, &report, result, json_array_size(process_warnings(process)));
}
