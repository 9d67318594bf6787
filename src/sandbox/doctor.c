#include "sandbox/doctor.h"

#include "backend/cgroup/home.h"
#include "backend/diagnose.h"
#include "backend/ladder.h"
#include "backend/probe.h"
#include "base/export.h"
#include "os/thread.h"
#include "sandbox/process.h"

/* On NixOS it is a link into the store, which is shown only for a command that leads there. */
#define SHELL "/bin/sh"

/* Nothing of the caller's goes in, so the answer is about the host and not about where we stand. */
static Sandbox *open_plain_sandbox(const char *backend, Error *err)
{
    static const char *const environment[] = {"PATH=/usr/bin:/bin", "HOME=/home/doctor", NULL};
    CLEANUP(policy_release) Policy *policy = check_memory(policy_new(), err);
    if (!policy || (backend && policy_add(policy, OPT_BACKEND, backend, NULL, NULL, err) < 0) ||
        policy_add(policy, OPT_ISOLATION, "required", NULL, NULL, err) < 0)
        return NULL;
    PlanContext context = {.environment = environment, .program = SHELL, .without_workdir = true};
    return sandbox_open(&(SandboxConfig){policy, context, {.single = true}}, err);
}

/* NULL if no answer could be had. Whatever went wrong with the launch is in the Result's error. */
static Result *launch(const char *backend, Error *err)
{
    AUTO_COMMAND Command *command = command_new((const char *[]){SHELL, "-c", ":", NULL});
    AUTO_SANDBOX Sandbox *sandbox = NULL;
    fail_memory(err);
    if (command && command_set(command, "timeout", "30", err) == 0)
        sandbox = open_plain_sandbox(backend, err);
    AUTO_RESULT Result *result = sandbox ? sandbox_exec(sandbox, command) : result_refused(err);
    if (!result || same(result->error.code, "no_memory"))
        return NULL;
    if (result->status == STATUS_TIMEOUT || same(result->error.code, "timeout")) {
        fail(err, "timeout", "the trial launch did not finish in time; the host may be overloaded");
        return NULL;
    }
    if (result_shell_status(result) != 0 && !result->has_error) {
        fail(&result->error, "launch", "/bin/sh ended with status %d", result_shell_status(result));
        result->has_error = true;
    }
    return TAKE(result);
}

static int add_launch(json_t *list, const char *name, bool required, const Result *result,
                      Error *err)
{
    const char *detail = json_get_text(result->sandbox, required ? "backend" : "backend_version");
    json_t *check = check_json(name, required, detail, result->has_error ? &result->error : NULL);
    return json_array_append_new(list, check) < 0 ? fail_memory(err) : 0;
}

static int try_backends(json_t *list, Error *err)
{
    for (const Backend *const *backend = ladder_backends; *backend; backend++) {
        AUTO_RESULT Result *result = launch((*backend)->name, err);
        if (!result || add_launch(list, (*backend)->name, false, result, err) < 0)
            return -1;
    }
    return 0;
}

static int check_cgroup(json_t *checks, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Error why;
    const char *home = cgroup_home(&arena, &why);
    if (!home)
        error_add_context(&why, "limits are kept by sampling");
    json_t *check = check_json("cgroup", cgroup_home_is_named(), home, home ? NULL : &why);
    return json_array_append_new(checks, check) < 0 ? fail_memory(err) : 0;
}

json_t *doctor_examine(Error *err)
{
    AUTO_JSON json_t *checks = json_array();
    AUTO_JSON json_t *backends = json_array();
    if (backend_probe(checks, err) < 0 || check_cgroup(checks, err) < 0 ||
        try_backends(backends, err) < 0)
        return NULL;
    /* With no backend named, it is the one that `hutch run` would take. */
    AUTO_RESULT Result *result = launch(NULL, err);
    if (!result || add_launch(checks, "launch", true, result, err) < 0)
        return NULL;
    return check_memory(json_pack("{sb sO? sO sO sO}", "ok", !result->has_error, "sandbox",
                                  result->sandbox, "warnings", result->warnings, "checks", checks,
                                  "backends", backends),
                        err);
}

char *hutch_probe(hutch_error **error)
{
    static ForkSafeLock lock;
    static json_t *known;
    Error err;
    lock_take(&lock);
    /* Failing to find out, as by a time-out, is no answer and is not remembered. */
    known = known ?: doctor_examine(&err);
    char *answer = export_json(json_incref(known), &err, error);
    lock_give(&lock);
    return answer;
}
