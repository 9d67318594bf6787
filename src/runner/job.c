#include "runner/job.h"

#include "runner/cancel.h"

enum {
    CHECK_TIMEOUT_US = 120 * 1000 * 1000,
    CHECK_PAUSE_MS = 10,
};

static Known *known_of(const Runner *runner, const Language *language)
{
    return &runner->known[language - runner->languages.rows.items];
}

static int explain_check(const Language *language, const Result *result, Error *err)
{
    AUTO_BUF Buf line = {0};
    AUTO_BUF Buf why = {0};
    vec_each (word, &language->check)
        buf_printf(&line, "%s%s", line.size ? " " : "", *word);
    result_describe_end(result, &why);
    if (why.size == 0)
        buf_puts(&why, buf_text(&result->output[1].kept));
    /* A limit says nothing of what is installed, and must not choose the fallback for good. */
    return fail(err, result->status == STATUS_EXITED ? "not_installed" : "check",
                "`%s` fails: %.*s", buf_text(&line), (int)MIN(strcspn(buf_text(&why), "\n"), 300),
                buf_text(&why));
}

static int check(Runner *runner, const Language *language, int cancel_fd, Error *err)
{
    AUTO_RECIPE Recipe recipe;
    Work work = {&recipe, .run = {&language->check, .timeout_us = CHECK_TIMEOUT_US}, .is_own = true,
                 .cancel_fd = cancel_fd};
    AUTO_JOB_RESULTS JobResults results = {0};
    if (recipe_make(&recipe, &runner->executor.config, language, (Span){""}, NULL, err) < 0 ||
        executor_do(&runner->executor, &work, &results, err) < 0)
        return -1;
    return step_succeeded(results.run) ? 0 : explain_check(language, results.run, err);
}

/* A failure is not remembered. Jobs that arrive together take turns, so that one check serves all.
 */
static const Language *choose(Runner *runner, const Language *first, int cancel_fd, Error *err)
{
    Known *known = known_of(runner, first);
    if (first->check.count == 0 || known->chosen)
        return known->chosen ?: first;
    while (atomic_exchange(&known->is_checking, true))
        if (wait_or_cancel(-1, cancel_fd, CHECK_PAUSE_MS, err) < 0 || known->chosen)
            return known->chosen;
    for (const Language *row = first; !known->chosen; row++) {
        if (row->check.count == 0 || check(runner, row, cancel_fd, err) == 0)
            known->chosen = row;
        else if (!row->has_fallback || !same(err->code, "not_installed"))
            break;
    }
    known->is_checking = false;
    return known->chosen;
}

static int get_cache(Job *job, Error *err)
{
    Runner *runner = job->runner;
    const Language *language = job->recipe.language;
    if (!warmup_helps(language, job->request->code.data))
        return 0;
    Known *known = known_of(runner, language);
    pthread_mutex_lock(&runner->lock);
    if (!known->warmup)
        known->warmup = warmup_start(&runner->executor, language, err);
    Warmup *warmup = known->warmup;
    pthread_mutex_unlock(&runner->lock);
    return warmup ? warmup_wait(warmup, job->work.cancel_fd, &job->work.cache, err) : -1;
}

/* A compiler's needs are not the program's, so the request's memory limit is for the run alone. */
static void plan_work(Job *job)
{
    const JobRequest *request = job->request;
    uint64_t most_memory = policy_number(job->runner->executor.config.policy, OPT_MEMORY);
    job->work.recipe = &job->recipe;
    job->work.compile = (JobStep){&job->recipe.compile, .timeout_us = request->compile_timeout_us};
    job->work.run = (JobStep){&job->recipe.run, .timeout_us = request->run_timeout_us,
                              .memory = MIN(request->memory, most_memory)};
    job->work.fetch = &request->fetch;
    job->work.fetch_limit = JOB_MAX_BYTES;
}

/* What is too large to keep is compiled again for each run, in the run's own sandbox. */
static int compile(Job *job, Error *err)
{
    Work *work = &job->work;
    job->build = compile_cache_get(&job->runner->builds, &job->runner->executor, work, err);
    if (!job->build)
        return -1;
    bool has_compiled = step_succeeded(job->build->results.compile);
    if (!job->build->folder && (has_compiled || work->fetch->count > 0)) {
        build_release(&job->build);
        return 0;
    }
    work->built = job->build->folder;
    work->cache = NULL;
    work->compile.argv = NULL;
    work->run.argv = has_compiled ? work->run.argv : NULL;
    return 0;
}

static int prepare(Job *job, Error *err)
{
    const JobRequest *request = job->request;
    const Language *language = choose(job->runner, request->language, job->work.cancel_fd, err);
    if (!language || recipe_make(&job->recipe, &job->runner->executor.config, language,
                                 request->code, &request->files, err) < 0)
        return -1;
    plan_work(job);
    if (get_cache(job, err) < 0)
        return -1;
    return job->recipe.compile.count > 0 ? compile(job, err) : 0;
}

/* Any failure but a cancel is told in the reply. */
static int pass_on_cancel(bool has_failed, const Error *cause, Error *err)
{
    return has_failed && same(cause->code, "cancelled") ? fail_job_cancelled(err) : 0;
}

int job_prepare(Job *job, Runner *runner, const JobRequest *request, int cancel_fd, Error *err)
{
    *job = (Job){runner, request, .work.cancel_fd = cancel_fd};
    job->has_failed = prepare(job, &job->failure) < 0;
    return pass_on_cancel(job->has_failed, &job->failure, err);
}

int job_run(const Job *job, Span input, JobRun *run, Error *err)
{
    Work work = job->work;
    work.run.input = input;
    *run = (JobRun){.has_failed = job->has_failed, .failure = job->failure};
    run->own.was_warm = job->build && job->build->results.was_warm;
    if (!job->has_failed && (work.run.argv || work.fetch->count > 0))
        run->has_failed = executor_do(&job->runner->executor, &work, &run->own, &run->failure) < 0;
    run->compile = job->build ? job->build->results.compile : run->own.compile;
    if (run->has_failed && same(run->failure.code, "not_installed")) {
        error_add_context(&run->failure, "the language %s is not installed here",
                          job->request->language->name);
        error_set_fix(&run->failure, "install it, and start hutch with it on PATH");
    }
    return pass_on_cancel(run->has_failed, &run->failure, err);
}

void job_free(Job *job)
{
    build_release(&job->build);
    recipe_free(&job->recipe);
}

void job_run_free(JobRun *run)
{
    job_results_free(&run->own);
}
