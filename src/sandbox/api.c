/* The public functions for errors, commands and results, which only translate. */
#include "base/export.h"
#include "hutch/core.h"
#include "sandbox/process.h"

const char *hutch_version(void)
{
    return HUTCH_VERSION;
}

void hutch_free(void *memory)
{
    free(memory);
}

const char *hutch_error_code(const Error *error)
{
    return error->code;
}

const char *hutch_error_message(const Error *error)
{
    return error->message;
}

const char *hutch_error_fix(const Error *error)
{
    return error->fix[0] ? error->fix : NULL;
}

int hutch_error_errno(const Error *error)
{
    return error->errnum;
}

void hutch_error_free(Error *error)
{
    error_release(error);
}

Command *hutch_command_new(const char *const *argv)
{
    Command *command = command_new(argv);
    if (command)
        command->needs_whole_output = true;
    return command;
}

void hutch_command_free(Command *command)
{
    command_free(command);
}

int hutch_command_set(Command *command, const char *name, const char *value, Error **error)
{
    Error err;
    return export_status(command_set(command, name, value, &err), &err, error);
}

int hutch_command_set_input(Command *command, const void *data, size_t size, Error **error)
{
    Error err;
    command->input_open = false;
    command->fds[HUTCH_STDIN] = -1;
    buf_free(&command->input);
    if (size > 0)
        buf_add(&command->input, data, size);
    return export_status(command->input.failed ? fail_memory(&err) : 0, &err, error);
}

void hutch_command_keep_input_open(Command *command)
{
    command->input_open = true;
    command->fds[HUTCH_STDIN] = -1;
}

void hutch_command_use_fd(Command *command, hutch_stream stream, int fd)
{
    if ((size_t)stream < COUNT(command->fds))
        command->fds[stream] = fd;
}

Result *hutch_exec(Sandbox *sandbox, const Command *command)
{
    return sandbox_exec(sandbox, command);
}

Process *hutch_start(Sandbox *sandbox, const Command *command, Error **error)
{
    Error err;
    return export_pointer(process_start(sandbox, command, &err), &err, error);
}

const char *hutch_result_status(const Result *result)
{
    return status_name(result->status);
}

int hutch_result_exit_code(const Result *result)
{
    return result->exit_code;
}

int hutch_result_signal(const Result *result)
{
    return result->signal;
}

const char *hutch_result_limit(const Result *result)
{
    return result->limit;
}

int hutch_result_shell_status(const Result *result)
{
    return result_shell_status(result);
}

const char *hutch_result_output(const Result *result, hutch_stream stream, size_t *size)
{
    static const Buf nothing;
    bool is_output = stream == HUTCH_STDOUT || stream == HUTCH_STDERR;
    const Buf *kept = is_output ? &result->output[stream - HUTCH_STDOUT].kept : &nothing;
    if (size)
        *size = kept->size;
    return buf_text(kept);
}

/* From the end, because realloc can give back only that. */
void hutch_process_move_output(Process *process, hutch_stream stream, void *data)
{
    Result *result = (Result *)hutch_process_wait(process, 0);
    if (!result || (stream != HUTCH_STDOUT && stream != HUTCH_STDERR))
        return;
    Buf *kept = &result->output[stream - HUTCH_STDOUT].kept;
    while (kept->size > 0) {
        size_t rest = kept->size - MIN(kept->size, 4 * MIB);
        memcpy((char *)data + rest, kept->data + rest, kept->size - rest);
        kept->data = realloc(kept->data, rest + 1) ?: kept->data;
        kept->capacity = rest + 1;
        buf_resize(kept, rest);
    }
}

const Error *hutch_result_error(const Result *result)
{
    return result->has_error ? &result->error : NULL;
}

char *hutch_result_json(const Result *result)
{
    JsonWriter writer = {0};
    result_write(&writer, result);
    return buf_take(&writer.text);
}

char *hutch_result_report(const Result *result)
{
    AUTO_JSON json_t *json = result_to_json(result, false);
    Buf text = {0};
    json_add(&text, json, false);
    return buf_take(&text);
}

void hutch_result_free(Result *result)
{
    result_free(result);
}
