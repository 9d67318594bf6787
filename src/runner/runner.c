#include "runner/runner.h"

#include <fcntl.h>

#include "base/io.h"
#include "runner/jupyter.h"
#include "runner/many.h"
#include "runner/reply.h"

static int load_languages(Runner *runner, const char *path, Error *err)
{
    AUTO_BUF Buf document = {0};
    if (path && read_file_at(AT_FDCWD, path, &document, LANGUAGES_MAX_SIZE) < 0)
        return fail_errno_as(err, "usage", "read the languages in %s", path);
    if (languages_load(&runner->languages, path ? &document : NULL, path, err) < 0)
        return -1;
    runner->known = allocate((runner->languages.rows.count + 1) * sizeof(Known), err);
    return runner->known ? 0 : -1;
}

Runner *runner_new(const Policy *policy, RunnerSettings settings, Error *err)
{
    Runner *runner = allocate(sizeof *runner, err);
    if (!runner)
        return NULL;
    runner->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    compile_cache_init(&runner->builds);
    if (load_languages(runner, settings.languages, err) == 0 &&
        executor_init(&runner->executor, policy, settings.most_jobs ?: UINT64_MAX, err) == 0)
        return runner;
    runner_free(runner);
    return NULL;
}

void runner_free(Runner *runner)
{
    if (!runner)
        return;
    for (size_t i = 0; runner->known && i < runner->languages.rows.count; i++)
        warmup_free(runner->known[i].warmup);
    compile_cache_free(&runner->builds);
    executor_free(&runner->executor);
    languages_free(&runner->languages);
    free(runner->known);
    free(runner);
}

json_t *runner_describe(Runner *runner)
{
    json_t *state = warm_describe(runner->executor.warm);
    json_object_update_new(state, compile_cache_describe(&runner->builds));
    return state;
}

int runner_run(Runner *runner, RequestKind kind, Span body, int cancel_fd, JsonWriter *reply,
               Error *err)
{
    CLEANUP(job_request_free) JobRequest request;
    if (job_request_parse(&request, kind, &runner->languages, body, err) < 0 ||
        (kind == REQUEST_JUPYTER && jupyter_adapt(&request, err) < 0))
        return -1;
    CLEANUP(job_free) Job job;
    if (job_prepare(&job, runner, &request, cancel_fd, err) < 0)
        return -1;
    if (kind == REQUEST_MANY)
        return job_run_many(&job, reply, err);
    CLEANUP(job_run_free) JobRun run;
    if (job_run(&job, request.input, &run, err) < 0)
        return -1;
    (kind == REQUEST_JUPYTER ? jupyter_reply : job_reply)(reply, &request, &run);
    return 0;
}
