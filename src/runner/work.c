#include "runner/work.h"

#include <limits.h>

#include "base/path.h"
#include "helper/builtin/bundle.h"
#include "runner/cancel.h"
#include "workspace/builtin_call.h"

enum {
    /* More would hold up the init, and count against the command's memory. */
    MAX_BUNDLE_WITH_COMMAND = MIB,
    USUAL_STACK = 8 * MIB,
    MAX_STACK = GIB, /* each thread reserves as much */
    MAX_CACHE = 256 * MIB,
    FILES_TIMEOUT_US = 60 * 1000 * 1000,
};

static const char *first_word(Arena *arena, const char *line)
{
    return arena_slice(arena, line, strcspn(line, " "));
}

const char *work_program(const Work *work, Arena *arena)
{
    return first_word(arena, work->compile.line ?: work->run.line);
}

static bool files_go_with_command(const Work *work)
{
    return work->files->size <= MAX_BUNDLE_WITH_COMMAND;
}

static bool fetches(const Work *work)
{
    return work->is_warmup || (work->fetch && work->fetch->count > 0);
}

bool work_is_single(const Work *work)
{
    return files_go_with_command(work) && !work->cache && !work->compile.line && !fetches(work);
}

/* A warm sandbox has no Plan of its own, and always has mounts. */
static const char *job_folder(const Sandbox *sandbox)
{
    return sandbox_plan(sandbox) ? sandbox_plan(sandbox)->cwd : JOB_FOLDER;
}

static void set_option(Command *command, OptionId id, Value value)
{
    Error err;
    command->arena.failed |= policy_store(command->options, id, value, &err) < 0;
}

static void set_number(Command *command, OptionId id, uint64_t number)
{
    set_option(command, id, (Value){.number = number});
}

static Command *command_from_line(const char *line, Error *err)
{
    Command *command = check_memory(command_new(NULL), err);
    if (!command)
        return NULL;
    for (const char *at = line; *at; at += *at == ' ') {
        vec_push(&command->argv, first_word(&command->arena, at));
        at += strcspn(at, " ");
    }
    command->leaves_nothing = true;
    return command;
}

static int await(Process *process, int cancel_fd, Error *err)
{
    int news = cancel_fd < 0 ? -1 : hutch_process_fd(process, NULL);
    if (cancel_fd >= 0 && news < 0)
        return fail_errno(err, "wait for a job");
    while (!hutch_process_wait(process, cancel_fd < 0 ? -1 : 0))
        if (cancel_fd >= 0 && wait_or_cancel(news, cancel_fd, -1, err) < 0)
            return -1;
    return 0;
}

static Result *execute(const Work *work, Sandbox *sandbox, const Command *command, Error *err)
{
    if (command->arena.failed || command->argv.failed || command->input.failed) {
        fail_memory(err);
        return NULL;
    }
    AUTO_PROCESS Process *process = process_start(sandbox, command, err);
    return !process || await(process, work->cancel_fd, err) < 0 ? NULL
                                                                : process_finish(TAKE(process));
}

static int fail_to_put(const Result *result, int errnum, Error *err)
{
    errno = errnum;
    return fail_errno_as(err, "files", "write \"%.300s\" in the sandbox",
                         buf_text(&result->output[1].kept));
}

/*
 * The limits are for the job's code. These commands are bounded by what they carry. The Result's
 * stdout is what the command sent, and its stderr the path at which it failed.
 */
static Result *run_builtin(const Work *work, Sandbox *sandbox, const char *const *argv,
                           const char *cwd, const Buf *input, Error *err)
{
    AUTO_BUILTIN_CALL BuiltinCall call = {cwd, FILES_TIMEOUT_US, work->cancel_fd, .socket = -1};
    AUTO_BUF Buf sent = {0};
    if (builtin_call_start(&call, sandbox, argv, "copy", "the job's files", err) < 0 ||
        (builtin_call_exchange(&call, input, &sent, MAX_CACHE, err) < 0 &&
         same(err->code, "cancelled")))
        return NULL;
    Result *result = process_finish(TAKE(call.process));
    buf_free(&result->output[1].kept);
    result->output[1] = result->output[0];
    result->output[0] = (Output){sent, sent.size, .truncated = sent.size > MAX_CACHE};
    sent = (Buf){0};
    return result;
}

/* The job's folder does not exist before the first files have made it, so this starts in "/". */
static int put(const Work *work, Sandbox *sandbox, const char *builtin, const char *folder,
               const Buf *bundle, Error *err)
{
    const char *argv[] = {builtin, folder, ".", NULL};
    AUTO_RESULT Result *result = run_builtin(work, sandbox, argv, "/", bundle, err);
    if (!result)
        return -1;
    if (result->has_error) {
        *err = result->error;
        return -1;
    }
    if (result->status != STATUS_EXITED)
        return fail(err, "files", "writing the files ended as \"%s\"", status_name(result->status));
    return result->exit_code ? fail_to_put(result, result->exit_code, err) : 0;
}

static const char *cache_folder(const Sandbox *sandbox, Arena *arena)
{
    return path_clean(arena, path_join(arena, job_folder(sandbox), JOB_CACHE));
}

static const char *class_path(const Work *work, Arena *arena)
{
    AUTO_BUF Buf variable = {0};
    buf_puts(&variable, "CLASSPATH=.");
    Unpacker files = unpack_start(work->files);
    for (BundleFile file; bundle_next(&files, &file);)
        if (ends_with(file.path, ".jar"))
            buf_printf(&variable, ":%s", file.path);
    arena->failed |= variable.failed;
    return arena_copy(arena, buf_text(&variable));
}

static void set_variables(const Work *work, Sandbox *sandbox, Command *command)
{
    const Language *language = work->language;
    Arena *arena = &command->arena;
    if (language->has_class_path)
        set_option(command, OPT_ENV, (Value){.text = class_path(work, arena)});
    if (!language->cache_variable)
        return;
    const char *variable =
        arena_printf(arena, "%s=%s", language->cache_variable, cache_folder(sandbox, arena));
    set_option(command, OPT_ENV, (Value){.text = variable});
}

/* A program in the job's folder is the job's own doing, and so is its failure to start. */
static int check_start(const Command *command, const Result *result, Error *err)
{
    const char *program = command->argv.items[0];
    const Error *cause = &result->error;
    if (!result->has_error || step_lost_output(result))
        return 0;
    if (result->status == STATUS_NOT_STARTED && starts_with(program, "./") &&
        !same(cause->code, "system"))
        return 0;
    if (same(cause->code, "files"))
        return fail_to_put(result, cause->errnum, err);
    if (same(cause->code, "not_found"))
        return fail(err, "not_installed", "%s is not on the sandbox's PATH", program);
    *err = *cause;
    return -1;
}

static int take_step(const Work *work, Sandbox *sandbox, const JobStep *step, Result **out,
                     Error *err)
{
    AUTO_COMMAND Command *command = command_from_line(step->line, err);
    if (!command)
        return -1;
    bool is_first = step == &work->compile || !work->compile.line;
    command->bundle = is_first && files_go_with_command(work) ? work->files : NULL;
    if (step->input.size)
        buf_add(&command->input, step->input.data, step->input.size);
    command->needs_whole_output = command->takes_no_excerpt = step == &work->run;
    set_variables(work, sandbox, command);
    set_number(command, OPT_TIMEOUT, step->timeout_us);
    if (step->memory)
        set_number(command, OPT_MEMORY, step->memory);
    /* As in SandboxFusion: answers to contest problems recurse deeply. */
    command->stack = step->memory > USUAL_STACK ? MIN(step->memory, MAX_STACK) : 0;
    if (work->is_warmup) {
        set_number(command, OPT_CPU_TIME, 0);
        set_number(command, OPT_IDLE_TIMEOUT, 0);
    }
    AUTO_RESULT Result *result = execute(work, sandbox, command, err);
    if (!result || check_start(command, result, err) < 0)
        return -1;
    *out = TAKE(result);
    return 0;
}

static int fetch_cache(const Work *work, Sandbox *sandbox, JobResults *results, Error *err)
{
    /* The sender asks which folder its copy is, to leave that out. None has this identity. */
    uint64_t nowhere[2] = {0};
    const char *argv[] = {"tree.read", JOB_CACHE, NULL};
    results->fetch =
        run_builtin(work, sandbox, argv, NULL, &(Buf){(char *)nowhere, sizeof nowhere}, err);
    return results->fetch ? 0 : -1;
}

static int fetch_files(const Work *work, Sandbox *sandbox, JobResults *results, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings argv = {0};
    vec_push(&argv, BUILTIN_BUNDLE_GET);
    vec_push(&argv, arena_printf(&arena, "%d", JOB_MAX_BYTES));
    vec_each (path, work->fetch)
        vec_push(&argv, *path);
    if (!vec_push(&argv, NULL) || arena.failed)
        return fail_memory(err);
    results->fetch = run_builtin(work, sandbox, argv.items, NULL, NULL, err);
    return results->fetch ? 0 : -1;
}

int work_do(const Work *work, Sandbox *sandbox, JobResults *results, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (work->cache &&
        put(work, sandbox, "tree.write", cache_folder(sandbox, &arena), work->cache, err) < 0)
        return -1;
    if (!files_go_with_command(work) &&
        put(work, sandbox, BUILTIN_BUNDLE_PUT, job_folder(sandbox), work->files, err) < 0)
        return -1;
    if (work->compile.line && take_step(work, sandbox, &work->compile, &results->compile, err) < 0)
        return -1;
    if ((!results->compile || step_succeeded(results->compile)) &&
        take_step(work, sandbox, &work->run, &results->run, err) < 0)
        return -1;
    if (work->is_warmup)
        return fetch_cache(work, sandbox, results, err);
    return fetches(work) ? fetch_files(work, sandbox, results, err) : 0;
}

int work_do_cold(const Work *work, const JobConfig *config, JobResults *results, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    SandboxConfig cold =
        job_config_sandbox(config, work_program(work, &arena), work_is_single(work));
    AUTO_SANDBOX Sandbox *sandbox = sandbox_open(&cold, err);
    return sandbox ? work_do(work, sandbox, results, err) : -1;
}

void job_results_free(JobResults *results)
{
    result_free(results->compile);
    result_free(results->run);
    result_free(results->fetch);
    *results = (JobResults){0};
}
