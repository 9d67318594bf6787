/* hutch/jobs.h */
#include "hutch/jobs.h"

#include "base/export.h"
#include "os/wakeup.h"
#include "runner/runner.h"

struct hutch_cancel {
    Wakeup wakeup;
};

hutch_runner *hutch_runner_new(const hutch_policy *policy, hutch_error **error)
{
    return hutch_runner_new_with_languages(policy, NULL, error);
}

hutch_runner *hutch_runner_new_with_languages(const hutch_policy *policy, const char *path,
                                              hutch_error **error)
{
    Error err;
    return export_pointer(runner_new(policy, (RunnerSettings){path}, &err), &err, error);
}

void hutch_runner_free(hutch_runner *runner)
{
    runner_free(runner);
}

char *hutch_run_code(hutch_runner *runner, const char *request, const hutch_cancel *cancel,
                     hutch_error **error)
{
    Error err;
    AUTO_JSON_WRITER JsonWriter reply = {0};
    Span body = {request, request ? strlen(request) : 0};
    if (runner_run(runner, REQUEST_CODE, body, cancel ? cancel->wakeup.fd : -1, &reply, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_text(&reply.text, &err, error);
}

hutch_cancel *hutch_cancel_new(hutch_error **error)
{
    hutch_cancel *cancel = malloc(sizeof *cancel);
    if (cancel && wakeup_open(&cancel->wakeup) == 0)
        return cancel;
    Error err;
    fail_errno(&err, "make a means to cancel jobs");
    error_export(&err, error);
    hutch_cancel_free(cancel);
    return NULL;
}

void hutch_cancel_set(hutch_cancel *cancel)
{
    wakeup_send(&cancel->wakeup);
}

void hutch_cancel_free(hutch_cancel *cancel)
{
    if (cancel)
        wakeup_close(&cancel->wakeup);
    free(cancel);
}
