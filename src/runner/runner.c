#include "runner/runner.h"

#include <pthread.h>
#include <signal.h>

#include "runner/cancel.h"
#include "runner/reply.h"
#include "runner/warm/warm.h"
#include "runner/warmup.h"
#include "wire/bundle.h"

enum {
    CHECK_TIMEOUT_US = 120 * 1000 * 1000,
    ATTEMPTS = 3,
    PAUSE_MS = 100, /* times the attempts so far, for a shortage to pass */
};

/* What has been learnt about a row of the table of languages. */
typedef struct {
    _Atomic(const Language *) chosen; /* this row or a fallback; NULL until a check has passed */
    Warmup *warmup;
} Known;

struct hutch_runner {
    JobConfig config;
    Warm *warm;
    pthread_mutex_t lock; /* for starting a warmup */
    Known known[];
};

Runner *runner_new(const Policy *policy, Error *err)
{
    Runner *runner = allocate(sizeof *runner + language_count * sizeof(Known), err);
    if (!runner)
        return NULL;
    runner->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (job_config_init(&runner->config, policy, err) == 0 &&
        (runner->warm = warm_new(&runner->config, err)))
        return runner;
    runner_free(runner);
    return NULL;
}

void runner_free(Runner *runner)
{
    if (!runner)
        return;
    for (size_t i = 0; i < language_count; i++)
        warmup_free(runner->known[i].warmup);
    warm_free(runner->warm);
    job_config_free(&runner->config);
    free(runner);
}

json_t *runner_describe_launch(Runner *runner)
{
    return warm_describe(runner->warm);
}

static int check(const Runner *runner, const Language *language, int cancel_fd, Error *err)
{
    AUTO_BUF Buf files = {0};
    bundle_add(&files, language->file, "", 0);
    if (files.failed)
        return fail_memory(err);
    Work work = {.language = language,
                 .files = &files,
                 .run = {.line = language->check, .timeout_us = CHECK_TIMEOUT_US},
                 .cancel_fd = cancel_fd};
    CLEANUP(job_results_free) JobResults results = {0};
    if (work_do_cold(&work, &runner->config, &results, err) < 0)
        return -1;
    if (step_succeeded(results.run))
        return 0;
    AUTO_BUF Buf why = {0};
    result_describe_end(results.run, &why);
    if (why.size == 0)
        buf_puts(&why, buf_text(&results.run->output[1].kept));
    /* A limit says nothing of what is installed, and must not choose the fallback for good. */
    return fail(err, results.run->status == STATUS_EXITED ? "not_installed" : "check",
                "`%s` fails: %.*s", language->check, (int)MIN(strcspn(buf_text(&why), "\n"), 300),
                buf_text(&why));
}

/* A failure is not remembered. Jobs that arrive together may each check, which does no harm. */
static const Language *choose(Runner *runner, const Language *first, int cancel_fd, Error *err)
{
    Known *known = &runner->known[first - languages];
    for (const Language *row = first; row && !known->chosen; row = language_fallback(row)) {
        if (!row->check || check(runner, row, cancel_fd, err) == 0)
            known->chosen = row;
        else if (!same(err->code, "not_installed"))
            break;
    }
    return known->chosen;
}

static int get_cache(Runner *runner, Work *work, Error *err)
{
    if (!work->language->warmup)
        return 0;
    Known *known = &runner->known[work->language - languages];
    pthread_mutex_lock(&runner->lock);
    if (!known->warmup)
        known->warmup = warmup_start(&runner->config, work->language, err);
    Warmup *warmup = known->warmup;
    pthread_mutex_unlock(&runner->lock);
    return warmup ? warmup_wait(warmup, work->cancel_fd, &work->cache, err) : -1;
}

/* It goes last, and so replaces a file of the same name. */
static int add_code(JobRequest *request, const Language *language, Error *err)
{
    AUTO_BUF Buf opened = {0};
    Span code = request->code;
    if (language->opening && !strstr(code.data, language->opening)) {
        buf_printf(&opened, "%s ", language->opening);
        buf_add(&opened, code.data, code.size);
        code = (Span){buf_text(&opened), opened.size};
    }
    bundle_add(&request->files, language->file, code.data, code.size);
    return opened.failed || request->files.failed ? fail_memory(err) : 0;
}

/* A compiler's needs are not the program's, so the request's memory limit is for the run alone. */
static Work plan_work(const Runner *runner, const JobRequest *request, const Language *language)
{
    const Policy *ceiling = runner->config.policy;
    uint64_t most_us = policy_number(ceiling, OPT_TIMEOUT);
    return (Work){.language = language,
                  .files = &request->files,
                  .compile = {.line = language->compile,
                              .timeout_us = MIN(request->compile_timeout_us, most_us)},
                  .run = {.line = language->run,
                          .input = request->input,
                          .timeout_us = MIN(request->run_timeout_us, most_us),
                          .memory = MIN(request->memory, policy_number(ceiling, OPT_MEMORY))},
                  .fetch = &request->fetch};
}

static int do_in_fresh_sandbox(Runner *runner, const Work *work, JobResults *results, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Lifetime lifetime = {.single = work_is_single(work)};
    AUTO_SANDBOX Sandbox *sandbox = warm_open(runner->warm, lifetime, work_program(work, &arena));
    results->was_warm = sandbox != NULL;
    return sandbox ? work_do(work, sandbox, results, err)
                   : work_do_cold(work, &runner->config, results, err);
}

static int perform(Runner *runner, JobRequest *request, bool may_be_warm, int cancel_fd,
                   JobResults *results, Error *err)
{
    if (cancel_fd >= 0 && wait_or_cancel(-1, cancel_fd, 0, err) < 0)
        return -1;
    const Language *language = choose(runner, request->language, cancel_fd, err);
    if (!language || add_code(request, language, err) < 0)
        return -1;
    Work work = plan_work(runner, request, language);
    work.cancel_fd = cancel_fd;
    if (get_cache(runner, &work, err) < 0)
        return -1;
    return may_be_warm ? do_in_fresh_sandbox(runner, &work, results, err)
                       : work_do_cold(&work, &runner->config, results, err);
}

/* A SIGKILL that no limit caused is more often the kernel's OOM killer than the job itself. */
static bool was_killed(const Result *result)
{
    return result && result->status == STATUS_SIGNALED && result->signal == SIGKILL;
}

static bool is_worth_retrying(const JobResults *results, const Error *failure)
{
    if (failure)
        return !same(failure->code, "cancelled") && !same(failure->code, "files") &&
               !same(failure->code, "not_installed");
    return was_killed(results->compile) || was_killed(results->run) || was_killed(results->fetch);
}

/* A trainer scores any status but "Success" as a wrong answer, and does not send the job again. */
static int perform_with_retries(Runner *runner, JobRequest *request, int cancel_fd,
                                JobResults *results, Error *err)
{
    for (int attempt = 1;; attempt++) {
        /* The last is cold, in case the fault is the launcher's. */
        int result = perform(runner, request, attempt < ATTEMPTS, cancel_fd, results, err);
        if (attempt == ATTEMPTS || !is_worth_retrying(results, result < 0 ? err : NULL))
            return result;
        job_results_free(results);
        if (wait_or_cancel(-1, cancel_fd, attempt * PAUSE_MS, err) < 0)
            return -1;
    }
}

int runner_run(Runner *runner, const char *body, size_t size, int cancel_fd, JsonWriter *reply,
               Error *err)
{
    CLEANUP(job_request_free) JobRequest request;
    if (job_request_parse(&request, body, size, err) < 0)
        return -1;
    CLEANUP(job_results_free) JobResults results = {0};
    bool has_failed = perform_with_retries(runner, &request, cancel_fd, &results, err) < 0;
    if (has_failed && same(err->code, "cancelled"))
        return -1;
    if (has_failed && same(err->code, "not_installed")) {
        error_add_context(err, "the language %s is not installed here", request.language_name);
        error_set_fix(err, "install it, and start hutch with it on PATH");
    }
    job_reply(reply, &request, &results, has_failed ? err : NULL);
    return 0;
}
