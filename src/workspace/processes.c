/* What runs in a workspace. Asking does not start one that is stopped. */
#include "base/pack.h"
#include "base/text.h"
#include "workspace/builtin_call.h"
#include "workspace/columns.h"
#include "workspace/operation.h"

enum {
    MAX_PROCESS_LIST = 64 * MIB,
    MAX_TRIES = 5,
};

static json_t *unpack_process(Unpacker *in)
{
    uint64_t pid = unpack_number(in);
    uint64_t parent = unpack_number(in);
    char state[] = {(char)(unpack_number(in) & 0x7f), '\0'};
    uint64_t cpu_ms = unpack_number(in);
    uint64_t memory = unpack_number(in);
    AUTO_VEC Strings command = {0};
    unpack_texts(in, &command);
    if (in->failed)
        return NULL;
    return json_pack("{sI sI ss sI sI so}", "pid", (json_int_t)pid, "parent", (json_int_t)parent,
                     "state", state, "cpu_ms", (json_int_t)cpu_ms, "memory_bytes",
                     (json_int_t)memory, "command", json_texts(&command));
}

static int add_processes(const OperationCall *call, json_t *list, Error *err)
{
    Sandbox *workspace = call->workspace;
    if (!store_is_locked(call->store, LOCK_READY))
        return 0;
    AUTO_BUF Buf packed = {0};
    const char *argv[] = {"process.list", NULL};
    if (builtin_call_run(workspace, argv, "list", "the processes", &packed, MAX_PROCESS_LIST, err) <
        0)
        return -1;
    for (Unpacker in = unpack_start(&packed); in.at < in.end;)
        if (json_array_append_new(list, unpack_process(&in)) < 0)
            return fail(err, "protocol", "cannot list the processes: the reply is malformed");
    return 0;
}

/* The lister is a process inside, so a stop or a `kill -9 -1` can end it. */
json_t *op_processes(OperationCall *call, Error *err)
{
    for (int tries = 1;; tries++) {
        AUTO_JSON json_t *jobs = operation_run("job.list", call, err);
        AUTO_JSON json_t *processes = json_array();
        if (jobs && add_processes(call, processes, err) == 0)
            return json_pack("{sO sO}", "jobs", jobs, "processes", processes);
        if (tries == MAX_TRIES || (err->errnum != ECANCELED && !same(err->code, "sandbox_ended")))
            return NULL;
    }
}

static void add_command(Table *table, const json_t *entry)
{
    const json_t *words = json_object_get(entry, "command");
    AUTO_BUF Buf line = {0};
    /* A program that sets its own title, as npm does, blanks the rest of its words. */
    size_t count = json_array_size(words);
    while (count > 1 && same(json_text_at(words, count - 1) ?: "?", ""))
        count--;
    for (size_t i = 0; i < count; i++) {
        buf_puts(&line, i ? " " : "");
        text_add_quoted(&line, json_text_at(words, i) ?: "");
    }
    table_add(table, "%s", buf_text(&line));
}

static void add_job(Table *table, const json_t *job)
{
    const json_t *result = json_object_get(job, "result");
    const char *status = json_get_text(result, "status");
    table_add(table, "%lld", json_get_integer(job, "id"));
    table_add(table, "%lld", json_get_integer(job, "pid"));
    if (json_get_flag(job, "running"))
        table_add(table, "running");
    else if (status && same(status, "exited"))
        table_add(table, "exited %lld", json_get_integer(result, "exit_code"));
    else
        table_add(table, "%s", status ?: "lost");
    add_command(table, job);
}

static void add_process(Table *table, const json_t *process)
{
    table_add(table, "%lld", json_get_integer(process, "pid"));
    table_add(table, "%lld", json_get_integer(process, "parent"));
    table_add(table, "%s", json_get_text(process, "state"));
    table_add(table, "%.2fs", (double)json_get_integer(process, "cpu_ms") / 1000);
    table_add(table, "%.1fM", (double)json_get_integer(process, "memory_bytes") / (double)MIB);
    add_command(table, process);
}

void show_processes(const json_t *both, Buf *out)
{
    const json_t *jobs = json_object_get(both, "jobs");
    if (json_array_size(jobs) > 0) {
        table_show(out, "JOB PID STATE COMMAND", jobs, add_job);
        buf_putc(out, '\n');
    }
    table_show(out, "PID PARENT STATE CPU MEMORY COMMAND", json_object_get(both, "processes"),
               add_process);
}
