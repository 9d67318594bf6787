#include "sandbox/doctor.h"

#include <pthread.h>

#include "backend/probe.h"
#include "sandbox/process.h"

/* Nothing of the caller's goes in, so the answer is about the host and not about where we stand. */
static Sandbox *open_plain_sandbox(Error *err)
{
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "HOME=/home/doctor", NULL};
    CLEANUP(policy_release) Policy *policy = policy_new();
    if (!policy) {
        fail_memory(err);
        return NULL;
    }
    PlanContext context = {.environment = environment, .without_workdir = true};
    Plan *plan = plan_compile(policy, &context, err);
    return plan ? sandbox_open(plan, (Lifetime){.single = true}, err) : NULL;
}

static Result *launch(void)
{
    Error err;
    AUTO_COMMAND Command *command = command_new((const char *[]){"/bin/sh", "-c", ":", NULL});
    if (!command)
        return NULL;
    AUTO_SANDBOX Sandbox *sandbox =
        command_set(command, "timeout", "30", &err) < 0 ? NULL : open_plain_sandbox(&err);
    return sandbox ? sandbox_exec(sandbox, command) : result_refused(&err);
}

json_t *doctor_examine(Error *err)
{
    AUTO_JSON json_t *checks = json_array();
    if (backend_probe(checks, err) < 0)
        return NULL;
    AUTO_RESULT Result *result = launch();
    if (!result) {
        fail_memory(err);
        return NULL;
    }
    if (result->status == STATUS_TIMEOUT || same(result->error.code, "timeout")) {
        fail(err, "timeout", "the trial launch did not finish in time; the host may be overloaded");
        return NULL;
    }
    bool ok = result_shell_status(result) == 0;
    if (!ok && !result->has_error)
        fail(&result->error, "launch", "/bin/sh ended with status %d", result_shell_status(result));
    const char *backend = json_get_text(result->sandbox, "backend");
    json_array_append_new(checks, check_json("launch", true, backend, ok ? NULL : &result->error));
    json_t *report = json_pack("{sb sO? sO sO}", "ok", ok, "sandbox", result->sandbox, "warnings",
                               result->warnings, "checks", checks);
    if (!report)
        fail_memory(err);
    return report;
}

char *hutch_probe(hutch_error **error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static json_t *known;
    Error err;
    AUTO_BUF Buf text = {0};
    pthread_mutex_lock(&lock);
    /* Failing to find out, as by a time-out, is no answer and is not remembered. */
    known = known ?: doctor_examine(&err);
    if (known) {
        json_add(&text, known, false);
        fail_memory(&err);
    }
    pthread_mutex_unlock(&lock);
    char *answer = text.size ? buf_take(&text) : NULL;
    if (!answer)
        error_export(&err, error);
    return answer;
}
