/* The public functions of hutch/workspace.h and hutch/network.h, which only translate. */
#include "base/export.h"
#include "hutch/network.h"
#include "workspace/files.h"
#include "workspace/grants.h"
#include "workspace/handle.h"
#include "workspace/job_client.h"
#include "workspace/operation.h"

static char *ask(Sandbox *sandbox, const char *name, Error **error)
{
    Error err;
    return export_json(operation_run(name, &OPERATION_CALL(.workspace = sandbox), &err), &err,
                       error);
}

/* As workspace_operate. */
static int operate(Sandbox *sandbox, const char *name, const char *word, json_t *arguments,
                   Error **error)
{
    Error err;
    json_t *answer = workspace_operate(sandbox, name, word, arguments, &err);
    return export_status(operation_status(answer), &err, error);
}

hutch_sandbox *hutch_open(const hutch_policy *policy, hutch_error **error)
{
    Error err;
    AUTO_SANDBOX Sandbox *sandbox = workspace_open(NULL, policy, 0, &err);
    AUTO_CLOSE int hold = sandbox ? sandbox_hold(sandbox, &err) : -1;
    return export_pointer(hold < 0 ? NULL : TAKE(sandbox), &err, error);
}

hutch_sandbox *hutch_workspace_open(const char *name, const hutch_policy *policy, unsigned flags,
                                    hutch_error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_CREATE | HUTCH_UPDATE, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_pointer(workspace_open(name, policy, flags, &err), &err, error);
}

hutch_request *hutch_workspace_start(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    return export_pointer(request_start(sandbox, &(Question){"start"}, &err), &err, error);
}

void hutch_close(hutch_sandbox *sandbox)
{
    sandbox_close(sandbox);
}

const char *hutch_workspace_name(const hutch_sandbox *sandbox)
{
    Error err;
    const Handle *handle = handle_of(sandbox, &err);
    return handle && !handle->owner ? handle->name : NULL;
}

char *hutch_workspace_info(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    AUTO_STORE Store *store = workspace_store(sandbox, &err);
    return export_json(store ? check_memory(workspace_describe(store), &err) : NULL, &err, error);
}

char *hutch_workspace_list(hutch_error **error)
{
    return ask(NULL, "ls", error);
}

char *hutch_workspace_processes(hutch_sandbox *sandbox, hutch_error **error)
{
    return ask(sandbox, "ps", error);
}

int hutch_workspace_stop(hutch_sandbox *sandbox, hutch_error **error)
{
    return operate(sandbox, "stop", NULL, json_object(), error);
}

int hutch_workspace_reset(hutch_sandbox *sandbox, hutch_error **error)
{
    return operate(sandbox, "reset", NULL, json_object(), error);
}

int hutch_workspace_remove(const char *name, hutch_error **error)
{
    Error err;
    AUTO_STORE Store *store = store_open(NULL, name ?: "", &err);
    return export_status(store ? workspace_remove(store, &err) : -1, &err, error);
}

int hutch_request_wait(hutch_request *request, int timeout_ms, char **json, hutch_error **error)
{
    Error err;
    AUTO_BUF Buf text = {0};
    int outcome = request_wait_text(request, timeout_ms, &text, &err);
    if (json && text.size && !(*json = export_text(&text, &err, error)))
        return -1;
    return export_status(outcome, &err, error);
}

int hutch_job_start(hutch_sandbox *sandbox, const hutch_command *command, hutch_error **error)
{
    Error err;
    return export_status(job_start(sandbox, command, &err), &err, error);
}

char *hutch_job_wait(hutch_sandbox *sandbox, int job, int timeout_ms, hutch_error **error)
{
    Error err;
    return export_json(job_wait(sandbox, job, timeout_ms, &err), &err, error);
}

ssize_t hutch_job_read(hutch_sandbox *sandbox, int job, uint64_t *offset, void *data, size_t size,
                       int timeout_ms, hutch_error **error)
{
    Error err;
    AUTO_BUF Buf piece = {0};
    uint64_t wanted = *offset;
    AUTO_JSON json_t *state = job_read(sandbox, job, offset, size, &piece, timeout_ms, &err);
    if (!state)
        return error_export(&err, error);
    if (*offset - piece.size > wanted) {
        *offset -= piece.size;
        job_fail_gap(job, *offset - wanted, &err);
        return error_export(&err, error);
    }
    size = MIN(size, piece.size);
    if (size == 0)
        return json_get_flag(state, "running") ? HUTCH_AGAIN : 0;
    memcpy(data, piece.data, size);
    return (ssize_t)size;
}

ssize_t hutch_job_write(hutch_sandbox *sandbox, int job, const void *data, size_t size,
                        int timeout_ms, hutch_error **error)
{
    Error err;
    AUTO_JSON json_t *arguments = json_pack("{si si}", "id", job, "timeout_ms", timeout_ms);
    OperationCall call = OPERATION_CALL(.workspace = sandbox, .arguments = arguments,
                                        .data = {(char *)data, MIN(size, MIB)});
    AUTO_JSON json_t *taken =
        arguments ? operation_run("job.write", &call, &err) : operation_done(fail_memory(&err));
    if (!taken)
        return error_export(&err, error);
    return size > 0 && json_integer_value(taken) == 0 ? HUTCH_AGAIN : json_integer_value(taken);
}

int hutch_job_close_input(hutch_sandbox *sandbox, int job, hutch_error **error)
{
    return operate(sandbox, "job.close", NULL, json_pack("{si}", "id", job), error);
}

int hutch_job_resize(hutch_sandbox *sandbox, int job, int columns, int rows, hutch_error **error)
{
    return operate(sandbox, "job.resize", NULL,
                   json_pack("{si si si}", "id", job, "columns", columns, "rows", rows), error);
}

int hutch_job_kill(hutch_sandbox *sandbox, int job, int signal, hutch_error **error)
{
    return operate(sandbox, "job.kill", NULL, json_pack("{si si}", "id", job, "signal", signal),
                   error);
}

hutch_file *hutch_file_open(hutch_sandbox *sandbox, const char *path, uint64_t offset,
                            hutch_error **error)
{
    Error err;
    return export_pointer(file_open(sandbox, path, offset, &err), &err, error);
}

hutch_file *hutch_file_create(hutch_sandbox *sandbox, const char *path, int mode,
                              hutch_error **error)
{
    Error err;
    return export_pointer(file_create(sandbox, path, mode, &err), &err, error);
}

ssize_t hutch_file_read(hutch_file *file, void *data, size_t size, hutch_error **error)
{
    Error err;
    return export_count(file_read(file, data, size, &err), &err, error);
}

int hutch_file_write(hutch_file *file, const void *data, size_t size, hutch_error **error)
{
    Error err;
    return export_status(file_write(file, data, size, &err), &err, error);
}

int hutch_file_commit(hutch_file *file, hutch_error **error)
{
    Error err;
    return export_status(file_commit(file, &err), &err, error);
}

char *hutch_file_stat(hutch_sandbox *sandbox, const char *path, unsigned flags, hutch_error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_NO_FOLLOW, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_json(file_stat(sandbox, path, flags, &err), &err, error);
}

char *hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_error **error)
{
    Error err;
    return export_json(file_list(sandbox, path, &err), &err, error);
}

int hutch_file_make_folder(hutch_sandbox *sandbox, const char *path, hutch_error **error)
{
    Error err;
    return export_status(file_make_folder(sandbox, path, &err), &err, error);
}

int hutch_file_remove(hutch_sandbox *sandbox, const char *path, unsigned flags, hutch_error **error)
{
    Error err;
    if (check_flags(flags, HUTCH_RECURSIVE, &err) < 0)
        return error_export(&err, error);
    return export_status(file_remove(sandbox, path, flags, &err), &err, error);
}

int hutch_copy_in(hutch_sandbox *sandbox, const char *host_path, const char *path,
                  hutch_error **error)
{
    Error err;
    return export_status(file_copy_in(sandbox, host_path, path, &err), &err, error);
}

int hutch_copy_out(hutch_sandbox *sandbox, const char *path, const char *host_path,
                   hutch_error **error)
{
    Error err;
    return export_status(file_copy_out(sandbox, path, host_path, &err), &err, error);
}

int hutch_network_allow(hutch_sandbox *sandbox, const char *rule, hutch_error **error)
{
    return operate(sandbox, "allow", rule ?: "", json_object(), error);
}

int hutch_network_deny(hutch_sandbox *sandbox, const char *rule, hutch_error **error)
{
    return operate(sandbox, "allow", rule ?: "", json_pack("{sb}", "deny", true), error);
}

int hutch_network_remove(hutch_sandbox *sandbox, const char *rule, hutch_error **error)
{
    return operate(sandbox, "allow", rule ?: "", json_pack("{sb}", "remove", true), error);
}

int hutch_grant(hutch_sandbox *sandbox, const char *option, const char *value, hutch_error **error)
{
    Error err;
    if (grants_find_kind(option, &err) < 0)
        return error_export(&err, error);
    return operate(sandbox, "allow", NULL, json_pack("{s[o]}", option, json_exact(value ?: "")),
                   error);
}

char *hutch_workspace_log(hutch_sandbox *sandbox, hutch_error **error)
{
    return ask(sandbox, "log", error);
}

char *hutch_network_rules(hutch_sandbox *sandbox, hutch_error **error)
{
    return ask(sandbox, "allow", error);
}
