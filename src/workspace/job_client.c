#include "workspace/job_client.h"

#include <inttypes.h>
#include <signal.h>

#include "base/text.h"
#include "policy/file.h"
#include "policy/quantity.h"
#include "workspace/jobs.h"
#include "workspace/request.h"

json_t *json_bytes(const Buf *bytes)
{
    AUTO_BUF Buf text = {0};
    base64_add(&text, buf_text(bytes), bytes->size);
    return text.failed || bytes->failed ? NULL : json_string_nocheck(buf_text(&text));
}

/* `--env NAME` means the caller's variable, which the keeper does not have. */
static json_t *options_with_values(const Policy *given, Error *err)
{
    CLEANUP(policy_release) Policy *copy = policy_copy(given, err);
    if (!copy)
        return NULL;
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings variables = {0};
    environment_apply(&variables, &arena, copy);
    copy->values[OPT_ENV].count = 0;
    vec_each (variable, &variables)
        if (policy_add(copy, OPT_ENV, *variable, NULL, "/", err) < 0)
            return NULL;
    fail_memory(err);
    return policy_to_json(copy);
}

static json_t *command_to_json(const Command *command, Error *err)
{
    AUTO_JSON json_t *values = options_with_values(command->options, err);
    if (!values)
        return NULL;
    json_t *argv = json_array();
    vec_each (word, &command->argv)
        if (*word && json_array_append_new(argv, json_exact(*word)) < 0)
            json_decref(TAKE(argv));
    return json_pack("{so so* sO so sb}", "argv", argv, "cwd",
                     command->cwd ? json_exact(command->cwd) : NULL, "options", values, "input",
                     json_bytes(&command->input), "input_open", command->input_open);
}

static const char *exact_text(const json_t *value, Arena *arena)
{
    AUTO_BUF Buf text = {0};
    arena->failed |= !json_add_exact(&text, value);
    return arena_copy(arena, buf_text(&text));
}

Command *job_command_from_json(const json_t *value, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings argv = {0};
    const json_t *words = json_object_get(value, "argv");
    for (size_t i = 0; i < json_array_size(words); i++)
        vec_push(&argv, exact_text(json_array_get(words, i), &arena));
    const json_t *cwd = json_object_get(value, "cwd");
    const char *folder = cwd ? exact_text(cwd, &arena) : NULL;

    AUTO_COMMAND Command *command =
        vec_push(&argv, NULL) && !arena.failed ? command_new(argv.items) : NULL;
    if (!command || !base64_add_decoded(&command->input, json_get_text(value, "input") ?: "")) {
        fail_memory(err);
        return NULL;
    }
    command->input_open = json_is_true(json_object_get(value, "input_open"));
    if ((folder && command_set(command, "cwd", folder, err) < 0) ||
        policy_add_json(command->options, json_object_get(value, "options"), "/", err) < 0)
        return NULL;
    return TAKE(command);
}

/* Takes the reference to `arguments`. */
static json_t *ask(Sandbox *workspace, const char *name, json_t *arguments, Error *err)
{
    if (!arguments) {
        fail_memory(err);
        return NULL;
    }
    json_t *answer = workspace_ask(workspace, &(Question){name, arguments}, err);
    json_decref(arguments);
    return answer;
}

int job_start(Sandbox *workspace, const Command *command, Error *err)
{
    json_t *arguments = command_to_json(command, err);
    AUTO_JSON json_t *id = arguments ? ask(workspace, "job.start", arguments, err) : NULL;
    return id ? (int)json_integer_value(id) : -1;
}

/* The jobs of a workspace that is stopped: all have ended, and are on the disk. */
static json_t *list_archived(Sandbox *workspace, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    Jobs *jobs = store ? jobs_new(store, NULL) : NULL;
    if (store && !jobs)
        fail_memory(err);
    json_t *list = jobs ? jobs_list(jobs, err) : NULL;
    jobs_free(jobs);
    return list;
}

json_t *job_list(Sandbox *workspace, Error *err)
{
    json_t *list = workspace_ask(workspace, &(Question){"job.list", .if_running = true}, err);
    return list || !same(err->code, "stopped") ? list : list_archived(workspace, err);
}

json_t *job_wait(Sandbox *workspace, int id, int timeout_ms, Error *err)
{
    return ask(workspace, "job.wait", json_pack("{si si}", "id", id, "timeout_ms", timeout_ms),
               err);
}

static json_t *read_archived(const Store *store, int id, uint64_t *offset, size_t size, Buf *out,
                             Error *err)
{
    Jobs *jobs = jobs_new(store, NULL);
    if (!jobs) {
        fail_memory(err);
        return NULL;
    }
    AUTO_JSON json_t *job = jobs_read_whole(jobs, id, offset, size, out, (Patience){0, -1}, err);
    jobs_free(jobs);
    if (job && out->failed)
        fail_memory(err);
    return out->failed ? NULL : TAKE(job);
}

json_t *job_read(Sandbox *workspace, int id, uint64_t *offset, size_t size, Buf *out,
                 int timeout_ms, Error *err)
{
    AUTO_STORE Store *store = workspace_store(workspace, err);
    if (!store)
        return NULL;
    /* A log is wanted most when the workspace cannot start. */
    if (!store_is_locked(store, LOCK_KEEPER))
        return read_archived(store, id, offset, size, out, err);
    json_t *arguments =
        json_pack("{si sI sI si}", "id", id, "offset", (json_int_t)MIN(*offset, INT64_MAX), "size",
                  (json_int_t)MIN(size, JOB_LOG_SIZE), "timeout_ms", timeout_ms);
    AUTO_JSON json_t *answer = ask(workspace, "job.read", arguments, err);
    if (!answer)
        return NULL;
    if (!base64_add_decoded(out, json_get_text(answer, "data") ?: "") || out->failed) {
        fail_memory(err);
        return NULL;
    }
    *offset = (uint64_t)json_integer_value(json_object_get(answer, "offset"));
    return json_incref(json_object_get(answer, "job"));
}

int job_fail_gap(int id, uint64_t size, Error *err)
{
    fail(err, "output", "%" PRIu64 " bytes of the log of job %d were not kept", size, id);
    return with_fix(err,
                    "a log holds %s, if the state folder has room; have the job write to a file",
                    size_text(JOB_LOG_LIMIT).text);
}

ssize_t job_write(Sandbox *workspace, int id, const void *data, size_t size, int timeout_ms,
                  Error *err)
{
    AUTO_BUF Buf piece = {0};
    buf_add(&piece, data, MIN(size, MIB));
    json_t *arguments =
        json_pack("{si so si}", "id", id, "data", json_bytes(&piece), "timeout_ms", timeout_ms);
    AUTO_JSON json_t *taken = ask(workspace, "job.write", arguments, err);
    if (!taken)
        return -1;
    return size > 0 && json_integer_value(taken) == 0 ? HUTCH_AGAIN : json_integer_value(taken);
}

int job_close_input(Sandbox *workspace, int id, Error *err)
{
    AUTO_JSON json_t *answer = ask(workspace, "job.close", json_pack("{si}", "id", id), err);
    return answer ? 0 : -1;
}

int job_kill(Sandbox *workspace, int id, int signal, Error *err)
{
    if (signal < 0 || signal >= NSIG)
        return fail(err, "usage", "there is no signal %d", signal);
    AUTO_JSON json_t *answer =
        ask(workspace, "job.kill", json_pack("{si si}", "id", id, "signal", signal), err);
    return answer ? 0 : -1;
}
