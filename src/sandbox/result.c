#include "sandbox/result.h"

#include <inttypes.h>
#include <signal.h>

#include "base/arena.h"
#include "base/text.h"
#include "policy/options.h"
#include "policy/quantity.h"

Result *result_new(void)
{
    Result *result = malloc(sizeof *result);
    if (!result)
        return NULL;
    *result = (Result){.exit_code = -1,
                       .denied = json_array(),
                       .warnings = json_array(),
                       .extra = json_object(),
                       .notes = json_array()};
    if (result->denied && result->warnings && result->extra && result->notes)
        return result;
    result_free(result);
    return NULL;
}

Result *result_refused(const Error *err)
{
    Result *result = result_new();
    if (result) {
        result->status = STATUS_REFUSED;
        result->has_error = true;
        result->error = *err;
    }
    return result;
}

void result_free(Result *result)
{
    if (!result)
        return;
    buf_free(&result->output[0].kept);
    buf_free(&result->output[1].kept);
    json_decref(result->sandbox);
    json_decref(result->denied);
    json_decref(result->warnings);
    json_decref(result->extra);
    json_decref(result->notes);
    free(result);
}

void result_check_output(Result *result, uint64_t max_output)
{
    for (size_t i = 0; i < COUNT(result->output) && !result->has_error; i++) {
        const Output *output = &result->output[i];
        if (!output->is_lost)
            continue;
        result->has_error = true;
        if (output->total <= max_output) {
            fail_memory(&result->error);
            return;
        }
        fail(&result->error, "output",
             "%s is cut: its %" PRIu64 " bytes are more than --max-output %s",
             i == 0 ? "stdout" : "stderr", output->total, size_text(max_output).text);
        error_set_fix(&result->error, "pass a larger one, or have the command write to a file");
    }
}

const char *status_name(Status status)
{
    static const char *const names[] = {
        [STATUS_EXITED] = "exited",       [STATUS_SIGNALED] = "signaled",
        [STATUS_TIMEOUT] = "timeout",     [STATUS_LIMIT] = "limit",
        [STATUS_CANCELLED] = "cancelled", [STATUS_NOT_STARTED] = "not_started",
        [STATUS_REFUSED] = "refused",
    };
    return names[status];
}

int result_shell_status(const Result *result)
{
    if (result->status == STATUS_TIMEOUT)
        return EXIT_TIMEOUT;
    if (result->status == STATUS_NOT_STARTED && same(result->error.code, "not_found"))
        return EXIT_NOT_FOUND;
    if (result->status == STATUS_NOT_STARTED && same(result->error.code, "cannot_execute"))
        return EXIT_CANNOT_EXECUTE;
    /* Output that was lost must not look like success, but the command's own failure stands. */
    if (result->has_error && (result->status != STATUS_EXITED || result->exit_code == 0))
        return EXIT_REFUSED;
    if (result->signal)
        return 128 + result->signal;
    if (result->status == STATUS_EXITED)
        return result->exit_code;
    return result->own_exit_code ?: 128 + SIGTERM;
}

static json_t *number_or_null(int number, bool is_there)
{
    return is_there ? json_integer(number) : json_null();
}

static void add_output(json_t *object, const char *name, const Output *output, bool with_output)
{
    AUTO_ARENA Arena arena = {0};
    const Buf *kept = &output->kept;
    if (with_output)
        json_object_set_new(object, name, json_text_sized(buf_text(kept), kept->size));
    if (with_output && !utf8_is_valid(buf_text(kept), kept->size)) {
        AUTO_BUF Buf encoded = {0};
        base64_add(&encoded, buf_text(kept), kept->size);
        json_object_set_new(object, arena_printf(&arena, "%s_base64", name),
                            json_string(buf_text(&encoded)));
    }
    json_object_set_new(object, arena_printf(&arena, "%s_bytes", name),
                        json_integer((json_int_t)output->total));
    json_object_set_new(object, arena_printf(&arena, "%s_truncated", name),
                        json_boolean(output->truncated));
}

json_t *result_to_json(const Result *result, bool with_output)
{
    AUTO_JSON json_t *object = json_pack(
        "{ss so so so}", "status", status_name(result->status), "exit_code",
        number_or_null(result->exit_code, result->status == STATUS_EXITED), "signal",
        number_or_null(result->signal, result->signal != 0), "limit", json_text(result->limit));
    add_output(object, "stdout", &result->output[0], with_output);
    add_output(object, "stderr", &result->output[1], with_output);
    AUTO_JSON json_t *rest = json_pack(
        "{s{sf sf sI} sO? sO sO so}", "usage", "wall_ms", (double)result->wall_us / 1000, "cpu_ms",
        (double)result->cpu_us / 1000, "peak_memory_bytes", (json_int_t)result->peak_memory,
        "sandbox", result->sandbox, "denied", result->denied, "warnings", result->warnings, "error",
        result->has_error ? json_from_error(&result->error) : json_null());
    if (json_object_update(object, rest) < 0 || json_object_update(object, result->extra) < 0)
        return NULL;
    return TAKE(object);
}

void result_write(JsonWriter *writer, const Result *result)
{
    static const char *const keys[2][2] = {{"stdout", "stdout_base64"},
                                           {"stderr", "stderr_base64"}};
    json_write_open(writer, NULL, result_to_json(result, false));
    for (size_t i = 0; i < COUNT(result->output); i++) {
        const Buf *kept = &result->output[i].kept;
        json_write_bytes(writer, keys[i][0], keys[i][1], buf_text(kept), kept->size);
    }
    json_write_close(writer);
}

static void describe_limit(const Result *result, Buf *out)
{
    static const struct {
        OptionId id;
        const char *sentence;
    } table[] = {
        {OPT_TIMEOUT, "the command ran out of time"},
        {OPT_IDLE_TIMEOUT, "the command was silent for too long"},
        {OPT_CPU_TIME, "the command used up its processor time"},
        {OPT_MEMORY, "the command used too much memory"},
        {OPT_PROCESSES, "the command reached the limit on processes"},
        {OPT_FILE_SIZE, "the command tried to write too large a file"},
    };
    for (size_t i = 0; i < COUNT(table); i++) {
        const Option *option = &options[table[i].id];
        if (!same(result->limit, option->name))
            continue;
        buf_printf(out, "%s (%s ", table[i].sentence, option_flag(table[i].id).text);
        if (option->type == VALUE_COUNT)
            buf_printf(out, "%" PRIu64 ")", result->limit_value);
        else
            buf_printf(
                out, "%s)",
                (option->type == VALUE_TIME ? time_text : size_text)(result->limit_value).text);
    }
}

void result_describe_end(const Result *result, Buf *out)
{
    if (result->limit)
        describe_limit(result, out);
    else if (result->status == STATUS_CANCELLED)
        buf_puts(out, "the command was cancelled");
}
