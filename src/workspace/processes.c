#include "workspace/processes.h"

#include "base/pack.h"
#include "workspace/builtin_call.h"
#include "workspace/job_client.h"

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

static int add_processes(Sandbox *workspace, json_t *list, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    if (!store)
        return -1;
    if (!store_is_locked(store, LOCK_READY))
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

static json_t *list_both(Sandbox *workspace, Error *err)
{
    AUTO_JSON json_t *jobs = job_list(workspace, err);
    AUTO_JSON json_t *processes = json_array();
    if (!jobs || add_processes(workspace, processes, err) < 0)
        return NULL;
    json_t *both = json_pack("{sO sO}", "jobs", jobs, "processes", processes);
    if (!both)
        fail_memory(err);
    return both;
}

/* The lister is a process inside, so a stop or a `kill -9 -1` can end it. */
json_t *workspace_processes(Sandbox *workspace, Error *err)
{
    for (int tries = 1;; tries++) {
        json_t *both = list_both(workspace, err);
        if (both || tries == MAX_TRIES ||
            (err->errnum != ECANCELED && !same(err->code, "sandbox_ended")))
            return both;
    }
}
