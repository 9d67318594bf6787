#include "base/text.h"
#include "cli/workspace/commands.h"
#include "workspace/processes.h"

static long long number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static void add_command(Table *table, const json_t *entry)
{
    const json_t *words = json_object_get(entry, "command");
    AUTO_BUF Buf line = {0};
    /* A program that sets its own title, as npm does, blanks the rest of its words. */
    size_t count = json_array_size(words);
    while (count > 1 && same(json_string_value(json_array_get(words, count - 1)) ?: "?", ""))
        count--;
    for (size_t i = 0; i < count; i++) {
        buf_puts(&line, i ? " " : "");
        text_add_quoted(&line, json_string_value(json_array_get(words, i)) ?: "");
    }
    table_add(table, "%s", buf_text(&line));
}

static void add_job(Table *table, const json_t *job)
{
    const json_t *result = json_object_get(job, "result");
    const char *status = json_get_text(result, "status");
    table_add(table, "%lld", number_at(job, "id"));
    table_add(table, "%lld", number_at(job, "pid"));
    if (json_is_true(json_object_get(job, "running")))
        table_add(table, "running");
    else if (status && same(status, "exited"))
        table_add(table, "exited %lld", number_at(result, "exit_code"));
    else
        table_add(table, "%s", status ?: "lost");
    add_command(table, job);
}

static void add_process(Table *table, const json_t *process)
{
    table_add(table, "%lld", number_at(process, "pid"));
    table_add(table, "%lld", number_at(process, "parent"));
    table_add(table, "%s", json_get_text(process, "state"));
    table_add(table, "%.2fs", (double)number_at(process, "cpu_ms") / 1000);
    table_add(table, "%.1fM", (double)number_at(process, "memory_bytes") / (double)MIB);
    add_command(table, process);
}

static void add_table(Buf *out, const char *heads, const json_t *rows,
                      void (*add_row)(Table *, const json_t *))
{
    Table table = table_new(heads);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(&table, json_array_get(rows, i));
    table_finish(&table, out);
}

static int run_ps(const Arguments *arguments, Error *err)
{
    AUTO_SANDBOX Sandbox *workspace = workspace_open(arguments->words.items[0], NULL, 0, err);
    AUTO_JSON json_t *both = workspace ? workspace_processes(workspace, err) : NULL;
    if (!both)
        return -1;
    if (arguments_has(arguments, "json"))
        return print_json(both, err);
    AUTO_BUF Buf text = {0};
    const json_t *jobs = json_object_get(both, "jobs");
    if (json_array_size(jobs) > 0) {
        add_table(&text, "JOB PID STATE COMMAND", jobs, add_job);
        buf_putc(&text, '\n');
    }
    add_table(&text, "PID PARENT STATE CPU MEMORY COMMAND", json_object_get(both, "processes"),
              add_process);
    return print_text(&text, err);
}

static const Flag flags[] = {{"json", NULL, "print them as JSON"}, {0}};

const Subcommand ps_subcommand = {
    .name = "ps",
    .usage = "NAME [--json]",
    .summary = "list a workspace's jobs and processes",
    .example = "hutch ps chat-42",
    .flags = flags,
    .min_words = 1,
    .max_words = 1,
    .run = run_ps,
};
