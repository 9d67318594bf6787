/* The public functions of hutch/workspace.h, which only translate. */
#include "workspace/files.h"
#include "workspace/handle.h"
#include "workspace/job_client.h"
#include "workspace/processes.h"
#include "workspace/request.h"

static ssize_t count_or_error(ssize_t count, const Error *err, hutch_error **error)
{
    return count == -1 ? error_export(err, error) : count;
}

static int status_or_error(int status, const Error *err, hutch_error **error)
{
    return (int)count_or_error(status, err, error);
}

static void *object_or_error(void *object, const Error *err, hutch_error **error)
{
    if (!object)
        error_export(err, error);
    return object;
}

/* Takes the reference. */
static char *text_or_error(json_t *value, Error *err, hutch_error **error)
{
    if (!value)
        return object_or_error(NULL, err, error);
    AUTO_BUF Buf text = {0};
    json_add(&text, value, false);
    json_decref(value);
    fail_memory(err);
    return object_or_error(buf_take(&text), err, error);
}

hutch_sandbox *hutch_open(const hutch_policy *policy, hutch_error **error)
{
    Error err;
    AUTO_SANDBOX Sandbox *sandbox = workspace_open(NULL, policy, 0, &err);
    AUTO_CLOSE int hold = sandbox ? sandbox_hold(sandbox, &err) : -1;
    return object_or_error(hold < 0 ? NULL : TAKE(sandbox), &err, error);
}

hutch_sandbox *hutch_workspace_open(const char *name, const hutch_policy *policy, unsigned flags,
                                    hutch_error **error)
{
    Error err;
    return object_or_error(workspace_open(name, policy, flags, &err), &err, error);
}

hutch_request *hutch_workspace_start(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    return object_or_error(request_start(sandbox, &(Question){"start"}, &err), &err, error);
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
    if (store)
        fail_memory(&err);
    return text_or_error(store ? workspace_describe(store) : NULL, &err, error);
}

char *hutch_workspace_list(hutch_error **error)
{
    Error err;
    return text_or_error(workspace_list(&err), &err, error);
}

char *hutch_workspace_processes(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    return text_or_error(workspace_processes(sandbox, &err), &err, error);
}

int hutch_workspace_stop(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    AUTO_STORE Store *store = workspace_store(sandbox, &err);
    return status_or_error(store ? workspace_stop(store, &err) : -1, &err, error);
}

int hutch_workspace_reset(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    AUTO_STORE Store *store = workspace_store(sandbox, &err);
    return status_or_error(store ? workspace_reset(store, &err) : -1, &err, error);
}

int hutch_workspace_remove(const char *name, hutch_error **error)
{
    Error err;
    AUTO_STORE Store *store = store_open(NULL, name ?: "", &err);
    return status_or_error(store ? workspace_remove(store, &err) : -1, &err, error);
}

int hutch_request_wait(hutch_request *request, int timeout_ms, char **json, hutch_error **error)
{
    Error err;
    json_t *value = NULL;
    int outcome = request_wait(request, timeout_ms, json ? &value : NULL, &err);
    if (value && !(*json = text_or_error(value, &err, error)))
        return -1;
    return status_or_error(outcome, &err, error);
}

int hutch_job_start(hutch_sandbox *sandbox, const hutch_command *command, hutch_error **error)
{
    Error err;
    return status_or_error(job_start(sandbox, command, &err), &err, error);
}

char *hutch_job_wait(hutch_sandbox *sandbox, int job, int timeout_ms, hutch_error **error)
{
    Error err;
    return text_or_error(job_wait(sandbox, job, timeout_ms, &err), &err, error);
}

ssize_t hutch_job_read(hutch_sandbox *sandbox, int job, uint64_t *offset, void *data, size_t size,
                       int timeout_ms, hutch_error **error)
{
    Error err;
    AUTO_BUF Buf piece = {0};
    AUTO_JSON json_t *state = job_read(sandbox, job, offset, size, &piece, timeout_ms, &err);
    if (!state)
        return error_export(&err, error);
    size = MIN(size, piece.size);
    if (size == 0)
        return json_is_true(json_object_get(state, "running")) ? HUTCH_AGAIN : 0;
    memcpy(data, piece.data, size);
    return (ssize_t)size;
}

ssize_t hutch_job_write(hutch_sandbox *sandbox, int job, const void *data, size_t size,
                        int timeout_ms, hutch_error **error)
{
    Error err;
    return count_or_error(job_write(sandbox, job, data, size, timeout_ms, &err), &err, error);
}

int hutch_job_close_input(hutch_sandbox *sandbox, int job, hutch_error **error)
{
    Error err;
    return status_or_error(job_close_input(sandbox, job, &err), &err, error);
}

int hutch_job_kill(hutch_sandbox *sandbox, int job, int signal, hutch_error **error)
{
    Error err;
    return status_or_error(job_kill(sandbox, job, signal, &err), &err, error);
}

hutch_file *hutch_file_open(hutch_sandbox *sandbox, const char *path, uint64_t offset,
                            hutch_error **error)
{
    Error err;
    return object_or_error(file_open(sandbox, path, offset, &err), &err, error);
}

hutch_file *hutch_file_create(hutch_sandbox *sandbox, const char *path, int mode,
                              hutch_error **error)
{
    Error err;
    return object_or_error(file_create(sandbox, path, mode, &err), &err, error);
}

ssize_t hutch_file_read(hutch_file *file, void *data, size_t size, hutch_error **error)
{
    Error err;
    return count_or_error(file_read(file, data, size, &err), &err, error);
}

int hutch_file_write(hutch_file *file, const void *data, size_t size, hutch_error **error)
{
    Error err;
    return status_or_error(file_write(file, data, size, &err), &err, error);
}

int hutch_file_commit(hutch_file *file, hutch_error **error)
{
    Error err;
    return status_or_error(file_commit(file, &err), &err, error);
}

char *hutch_file_stat(hutch_sandbox *sandbox, const char *path, unsigned flags, hutch_error **error)
{
    Error err;
    return text_or_error(file_stat(sandbox, path, flags, &err), &err, error);
}

char *hutch_file_list(hutch_sandbox *sandbox, const char *path, hutch_error **error)
{
    Error err;
    return text_or_error(file_list(sandbox, path, &err), &err, error);
}

int hutch_file_make_folder(hutch_sandbox *sandbox, const char *path, hutch_error **error)
{
    Error err;
    return status_or_error(file_make_folder(sandbox, path, &err), &err, error);
}

int hutch_file_remove(hutch_sandbox *sandbox, const char *path, unsigned flags, hutch_error **error)
{
    Error err;
    return status_or_error(file_remove(sandbox, path, flags, &err), &err, error);
}

int hutch_copy_in(hutch_sandbox *sandbox, const char *host_path, const char *path,
                  hutch_error **error)
{
    Error err;
    return status_or_error(file_copy_in(sandbox, host_path, path, &err), &err, error);
}

int hutch_copy_out(hutch_sandbox *sandbox, const char *path, const char *host_path,
                   hutch_error **error)
{
    Error err;
    return status_or_error(file_copy_out(sandbox, path, host_path, &err), &err, error);
}
