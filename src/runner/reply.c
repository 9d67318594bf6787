#include "runner/reply.h"

#include <signal.h>

#include "policy/quantity.h"
#include "wire/bundle.h"

static bool struck(const Result *result, OptionId id)
{
    return result->limit && same(result->limit, options[id].name);
}

static bool ran_out_of_time(const Result *result)
{
    return result->status == STATUS_TIMEOUT || struck(result, OPT_CPU_TIME);
}

/* As Python's subprocess has it: -N after signal N. Only success gives 0. */
static int return_code(const Result *result)
{
    if (result->status == STATUS_NOT_STARTED || result->status == STATUS_EXITED)
        return result_shell_status(result);
    return result->signal ? -result->signal : result->own_exit_code ?: -SIGKILL;
}

void reply_write_step(JsonWriter *out, const char *key, const Result *result)
{
    if (!result)
        return;
    bool is_late = ran_out_of_time(result);
    const char *limit = result->limit
                            ?: step_lost_output(result) ? options[OPT_MAX_OUTPUT].name
                                                        : NULL;
    json_write_open(out, key,
                    json_pack("{ss sf sf so ss? sb sb}", "status",
                              is_late ? "TimeLimitExceeded" : "Finished", "execution_time",
                              (double)result->wall_us / 1e6, "cpu_time",
                              (double)result->cpu_us / 1e6, "return_code",
                              is_late ? json_null() : json_integer(return_code(result)), "limit",
                              limit, "stdout_truncated", result->output[0].truncated,
                              "stderr_truncated", result->output[1].truncated));
    for (size_t i = 0; i < COUNT(result->output); i++) {
        const Buf *kept = &result->output[i].kept;
        out->text.failed |= kept->failed;
        json_write_text(out, i == 0 ? "stdout" : "stderr", buf_text(kept), kept->size);
    }
    json_write_close(out);
}

static void begin_remark(Buf *message)
{
    buf_puts(message, message->size ? "; " : "");
}

/* A time-out that the request asked for needs no word. */
static void remark_on_step(Buf *message, const Result *result, uint64_t asked_us)
{
    if (!result)
        return;
    if (!struck(result, OPT_TIMEOUT) || result->limit_value != asked_us)
        result_describe_end(result, message);
    if (result->has_error) {
        begin_remark(message);
        buf_puts(message, result->error.message);
    }
}

/* The job may have removed or closed its own folder, which leaves nothing to fetch. */
static bool fetch_broke(const Result *fetch)
{
    if (fetch->status == STATUS_NOT_STARTED)
        return !same(fetch->error.code, "cwd");
    return fetch->status != STATUS_EXITED || (fetch->exit_code != 0 && fetch->exit_code != EFBIG);
}

static void remark_on_fetch(Buf *message, const Result *fetch)
{
    if (fetch_broke(fetch)) {
        begin_remark(message);
        buf_printf(message, "cannot fetch the files: %s",
                   fetch->has_error       ? fetch->error.message
                   : fetch->exit_code > 0 ? strerror(fetch->exit_code)
                                          : status_name(fetch->status));
    } else if (fetch->exit_code == EFBIG) {
        begin_remark(message);
        buf_printf(message, "\"%s\" is left out, since fetched files may have at most %s in all",
                   buf_text(&fetch->output[1].kept), size_text(JOB_MAX_BYTES).text);
    }
}

/* The bundle comes from inside, so only what was asked for is taken from it. */
void reply_write_files(JsonWriter *out, const Strings *asked, const Result *fetch)
{
    const Buf *kept = fetch ? &fetch->output[0].kept : &(Buf){0};
    out->text.failed |= kept->failed;
    json_write_open(out, "files", json_object());
    Unpacker bundle = unpack_start(kept);
    for (BundleFile file; bundle_next(&bundle, &file);)
        if (strings_contain(asked, file.path))
            json_write_base64(out, file.path, file.data, file.size);
    json_write_close(out);
}

static const char *status_of(const JobRun *run)
{
    if (run->has_failed || (run->own.fetch && fetch_broke(run->own.fetch)))
        return "SandboxError";
    return step_succeeded(run->own.run) ? "Success" : "Failed";
}

json_t *reply_summary(const JobRequest *request, const JobRun *run)
{
    AUTO_BUF Buf message = {0};
    const Error *failure = &run->failure;
    if (run->has_failed) {
        buf_printf(&message, "%s%s%s", failure->message, *failure->fix ? "; " : "", failure->fix);
    } else {
        remark_on_step(&message, run->compile, request->compile_timeout_us);
        remark_on_step(&message, run->own.run, request->run_timeout_us);
    }
    if (run->own.fetch)
        remark_on_fetch(&message, run->own.fetch);
    return json_pack("{ss so sn ss}", "status", status_of(run), "message",
                     json_text(buf_text(&message)), "executor_pod_name", "launch",
                     run->own.was_warm ? "warm" : "cold");
}

void job_reply(JsonWriter *out, const JobRequest *request, const JobRun *run)
{
    json_t *summary = reply_summary(request, run);
    if (!run->compile)
        json_object_set_new(summary, "compile_result", json_null());
    if (!run->own.run)
        json_object_set_new(summary, "run_result", json_null());
    json_write_open(out, NULL, summary);
    reply_write_step(out, "compile_result", run->compile);
    reply_write_step(out, "run_result", run->own.run);
    reply_write_files(out, &request->fetch, run->own.fetch);
    json_write_close(out);
}
