/* The operations on jobs. Each op_job_ function is the keeper's end of what comes before it. */
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <strings.h>

#include "policy/file.h"
#include "policy/quantity.h"
#include "workspace/job_client.h"
#include "workspace/link.h"
#include "workspace/service.h"

static int id_of(const OperationCall *call)
{
    return (int)json_get_integer(call->arguments, "id");
}

static Patience patience_of(const OperationCall *call)
{
    return (Patience){(int)json_get_integer(call->arguments, "timeout_ms"), call->cancel_fd};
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
    return check_memory(policy_to_json(copy), err);
}

int job_start(Sandbox *workspace, const Command *command, Error *err)
{
    AUTO_JSON json_t *arguments = json_pack(
        "{so so sb si si}", "options", options_with_values(command->options, err), "cwd",
        link_pack_texts(&(Strings){(const char **)&command->cwd, 1}), "input_open",
        command->input_open, "columns", command->window.ws_col, "rows", command->window.ws_row);
    OperationCall call = OPERATION_CALL(.workspace = workspace, .words = command->argv,
                                        .arguments = arguments, .data = command->input);
    AUTO_JSON json_t *id = arguments ? operation_run("job.start", &call, err) : NULL;
    return id ? (int)json_integer_value(id) : -1;
}

json_t *op_job_start(OperationCall *call, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings cwd = {0};
    link_unpack_texts(json_object_get(call->arguments, "cwd"), &arena, &cwd);
    AUTO_COMMAND Command *command = arena.failed ? NULL : command_new(call->words.items);
    if (!command)
        return NULL;
    buf_add(&command->input, buf_text(&call->data), call->data.size);
    command->input_open = operation_flag(call, "input_open");
    command->window.ws_col = (unsigned short)json_get_integer(call->arguments, "columns");
    command->window.ws_row = (unsigned short)json_get_integer(call->arguments, "rows");
    if (command->input.failed ||
        (cwd.count && command_set(command, "cwd", cwd.items[0], err) < 0) ||
        policy_add_json(command->options, json_object_get(call->arguments, "options"), "/", err) <
            0)
        return NULL;
    int id = jobs_start(call->keeper->jobs, command, err);
    if (id < 0 && same(err->code, "sandbox_ended"))
        fail_overtaken(err);
    return id < 0 ? NULL : json_integer(id);
}

/* Without a keeper all have ended, and are on the disk. */
json_t *op_job_list(OperationCall *call, Error *err)
{
    if (call->keeper)
        return jobs_list(call->keeper->jobs, err);
    Jobs *jobs = jobs_new(call->store, NULL);
    json_t *list = jobs ? jobs_list(jobs, err) : NULL;
    jobs_free(jobs);
    return list;
}

json_t *job_wait(Sandbox *workspace, int id, int timeout_ms, Error *err)
{
    json_t *arguments = json_pack("{si si}", "id", id, "timeout_ms", timeout_ms);
    return workspace_operate(workspace, "job.wait", NULL, arguments, err);
}

json_t *op_job_wait(OperationCall *call, Error *err)
{
    return jobs_wait(call->keeper->jobs, id_of(call), patience_of(call), err);
}

static json_t *read_archived(const Store *store, int id, uint64_t *offset, size_t size, Buf *out,
                             Error *err)
{
    Jobs *jobs = check_memory(jobs_new(store, NULL), err);
    AUTO_JSON json_t *job =
        jobs ? jobs_read(jobs, id, LOG_WHOLE, offset, size, out, (Patience){0, -1}, err) : NULL;
    jobs_free(jobs);
    return out->failed ? operation_done(fail_memory(err)) : TAKE(job);
}

/* Reads what op_job_read has sent. */
static json_t *take_piece(const Buf *text, uint64_t *offset, Buf *out, Error *err)
{
    size_t json_size = strlen(buf_text(text));
    if (json_size == text->size)
        return operation_done(
            fail(err, "version", "the workspace is kept open by another version of hutch"));
    AUTO_JSON json_t *answer = link_parse(buf_text(text), json_size, err);
    if (!answer)
        return NULL;
    buf_add(out, text->data + json_size + 1, text->size - json_size - 1);
    if (out->failed)
        return operation_done(fail_memory(err));
    *offset = (uint64_t)json_get_integer(answer, "offset");
    return json_incref(json_object_get(answer, "job"));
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
    AUTO_JSON json_t *arguments =
        json_pack("{si sI sI si}", "id", id, "offset", (json_int_t)MIN(*offset, INT64_MAX), "size",
                  (json_int_t)MIN(size, JOB_LOG_SIZE), "timeout_ms", timeout_ms);
    AUTO_BUF Buf text = {0};
    if (!check_memory(arguments, err) ||
        workspace_ask_text(workspace, &(Question){"job.read", arguments}, &text, err) < 0)
        return NULL;
    return take_piece(&text, offset, out, err);
}

/* The log's bytes follow the answer's JSON and a NUL, as they are. */
json_t *op_job_read(OperationCall *call, Error *err)
{
    uint64_t offset = (uint64_t)json_get_integer(call->arguments, "offset");
    AUTO_BUF Buf data = {0};
    AUTO_JSON json_t *job =
        jobs_read(call->keeper->jobs, id_of(call), LOG_WHOLE, &offset,
                  (size_t)json_get_integer(call->arguments, "size"), &data, patience_of(call), err);
    if (!job || data.failed)
        return NULL;
    json_t *answer = json_pack("{sO sI}", "job", job, "offset", (json_int_t)offset);
    json_add(&call->answer_text, answer, false);
    buf_putc(&call->answer_text, '\0');
    buf_add(&call->answer_text, buf_text(&data), data.size);
    return answer;
}

int job_fail_gap(int id, uint64_t size, Error *err)
{
    fail(err, "output", "%" PRIu64 " bytes of the log of job %d were not kept", size, id);
    return with_fix(err,
                    "a log holds %s, if the state folder has room; have the job write to a file",
                    size_text(JOB_LOG_LIMIT).text);
}

json_t *op_job_write(OperationCall *call, Error *err)
{
    ssize_t taken = jobs_write(call->keeper->jobs, id_of(call), buf_text(&call->data),
                               call->data.size, patience_of(call), err);
    return taken < 0 ? NULL : json_integer(taken);
}

json_t *op_job_close(OperationCall *call, Error *err)
{
    return operation_done(jobs_close_input(call->keeper->jobs, id_of(call), err));
}

json_t *op_job_resize(OperationCall *call, Error *err)
{
    int columns = (int)json_get_integer(call->arguments, "columns");
    int rows = (int)json_get_integer(call->arguments, "rows");
    return operation_done(jobs_resize(call->keeper->jobs, id_of(call), columns, rows, err));
}

json_t *op_job_kill(OperationCall *call, Error *err)
{
    int signal = (int)json_get_integer(call->arguments, "signal");
    if (signal < 0 || signal >= NSIG)
        return operation_done(fail(err, "usage", "there is no signal %d", signal));
    if (jobs_kill(call->keeper->jobs, id_of(call), signal, err) < 0)
        return NULL;
    return jobs_wait(call->keeper->jobs, id_of(call), (Patience){signal ? 0 : -1, call->cancel_fd},
                     err);
}

/* `hutch logs` and `hutch kill` */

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

static int parse_job(const OperationCall *call, Error *err)
{
    int id = positive_number(operation_word(call));
    if (id)
        return id;
    fail(err, "usage", "\"%s\" is not the number of a job", operation_word(call));
    return with_fix(err, "hutch ps %s lists them", call->store->name);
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

json_t *op_logs(OperationCall *call, Error *err)
{
    int id = parse_job(call, err);
    bool follow = operation_flag(call, "follow");
    for (uint64_t offset = 0, written = 0; id > 0;) {
        AUTO_BUF Buf piece = {0};
        AUTO_JSON json_t *job =
            job_read(call->workspace, id, &offset, SIZE_MAX, &piece, follow ? -1 : 0, err);
        if (!job || call->write(call->listener, &piece, err) < 0)
            break;
        written += piece.size;
        bool has_more = offset < (uint64_t)json_get_integer(job, "log_bytes");
        if (!has_more && !(follow && json_get_flag(job, "running")))
            return operation_done(written < offset ? job_fail_gap(id, offset - written, err) : 0);
    }
    return NULL;
}

json_t *op_kill(OperationCall *call, Error *err)
{
    const char *word = operation_value(call, "signal");
    int signal = word ? parse_signal(word, err) : 0;
    int id = signal < 0 ? -1 : parse_job(call, err);
    return id < 0 ? NULL
                  : workspace_operate(call->workspace, "job.kill", NULL,
                                      json_pack("{si si}", "id", id, "signal", signal), err);
}
