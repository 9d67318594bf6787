#include "runner/work.h"

#include <inttypes.h>

#include "base/path.h"
#include "helper/builtin/bundle.h"
#include "runner/cancel.h"
#include "workspace/builtin_call.h"

enum {
    /* More would hold up the init, and count against the command's memory. */
    MAX_BUNDLE_WITH_COMMAND = MIB,
    USUAL_STACK = 8 * MIB,
    MAX_STACK = GIB, /* each thread reserves as much */
    /* A bundle's heads and names, beyond the content of its files. */
    FETCH_OVERHEAD = 8 * MIB,
    FILES_TIMEOUT_US = 60 * 1000 * 1000,
};

/* A Work that is under way. */
typedef struct {
    const Work *work;
    Sandbox *sandbox;
    Slot *slot;
} Session;

static bool has_step(const JobStep *step)
{
    return step->argv && step->argv->count > 0;
}

const char *work_program(const Work *work)
{
    const Language *language = work->recipe->language;
    const Strings *words = language->check.count     ? &language->check
                           : language->compile.count ? &language->compile
                                                     : &language->run;
    return words->items[0];
}

static bool files_go_with_command(const Work *work)
{
    return work->recipe->files.size <= MAX_BUNDLE_WITH_COMMAND && !work->built;
}

static bool fetches(const Work *work)
{
    return work->fetch_tree || (work->fetch && work->fetch->count > 0);
}

bool work_is_single(const Work *work)
{
    return files_go_with_command(work) && !work->cache && !has_step(&work->compile) &&
           !fetches(work);
}

/* A warm sandbox has no Plan of its own, and always has mounts. */
static const char *job_folder(const Sandbox *sandbox)
{
    return sandbox_plan(sandbox) ? sandbox_plan(sandbox)->cwd : JOB_FOLDER;
}

static const char *cache_folder(const Sandbox *sandbox, Arena *arena)
{
    return path_clean(arena, path_join(arena, job_folder(sandbox), JOB_CACHE));
}

static void set_option(Command *command, OptionId id, Value value)
{
    Error err;
    command->arena.failed |= policy_store(command->options, id, value, &err) < 0;
}

static Result *execute(const Session *session, const Command *command, Error *err)
{
    if (command->arena.failed || command->argv.failed || command->input.failed) {
        fail_memory(err);
        return NULL;
    }
    AUTO_PROCESS Process *process = process_start(session->sandbox, command, err);
    if (!process)
        return NULL;
    ProcessNews news;
    while ((news = process_await(process, session->work->cancel_fd)) == PROCESS_ASLEEP)
        slot_yield_core(session->slot);
    if (news == PROCESS_COMPLETE)
        return process_finish(TAKE(process));
    fail_job_cancelled(err);
    return NULL;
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
static Result *run_builtin(const Session *session, const char *const *argv, const char *cwd,
                           const Buf *input, Error *err)
{
    const Work *work = session->work;
    size_t most = work->fetch_limit + FETCH_OVERHEAD;
    AUTO_BUILTIN_CALL BuiltinCall call = {cwd, FILES_TIMEOUT_US, work->cancel_fd, .socket = -1};
    AUTO_BUF Buf sent = {0};
    if (builtin_call_start(&call, session->sandbox, argv, "copy", "the job's files", err) < 0 ||
        (builtin_call_exchange(&call, input, &sent, most, err) < 0 && same(err->code, "cancelled")))
        return NULL;
    Result *result = process_finish(TAKE(call.process));
    buf_free(&result->output[1].kept);
    result->output[1] = result->output[0];
    result->output[0] = (Output){sent, sent.size, .truncated = sent.size > most};
    sent = (Buf){0};
    return result;
}

/* The job's folder does not exist before the first files have made it, so this starts in "/". */
static int put(const Session *session, const char *builtin, const char *folder, const Buf *bundle,
               Error *err)
{
    const char *argv[] = {builtin, folder, ".", NULL};
    AUTO_RESULT Result *result = run_builtin(session, argv, "/", bundle, err);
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

static bool has_file_elsewhere(const Buf *bundle)
{
    Unpacker files = unpack_start(bundle);
    for (BundleFile file; bundle_next(&files, &file);)
        if (*file.path == '/' || strstr(file.path, "../"))
            return true;
    return false;
}

static int put_files(const Session *session, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const Work *work = session->work;
    const char *folder = job_folder(session->sandbox);
    const Buf *files = &work->recipe->files;
    if (work->cache && work->cache->tree.size &&
        put(session, "tree.write", cache_folder(session->sandbox, &arena), &work->cache->tree,
            err) < 0)
        return -1;
    /* What the compiler has left includes the request's files, as far as they lie in the folder. */
    if ((work->built ? has_file_elsewhere(files) : !files_go_with_command(work)) &&
        put(session, BUILTIN_BUNDLE_PUT, folder, files, err) < 0)
        return -1;
    return work->built ? put(session, "tree.write", folder, work->built, err) : 0;
}

static void set_variables(const Session *session, const JobStep *step, Command *command)
{
    const Work *work = session->work;
    vec_each (variable, &work->recipe->env)
        set_option(command, OPT_ENV, (Value){.text = *variable});
    if (!work->cache)
        return;
    const char *variable = arena_printf(&command->arena, "%s=%s", work->cache->variable,
                                        cache_folder(session->sandbox, &command->arena));
    set_option(command, OPT_ENV, (Value){.text = variable});
    /* Other sandboxes have the same open file, so it is not for the job's own code. */
    command->extra_fd = step == &work->compile ? work->cache->shared_file : -1;
}

static void set_limits(const Work *work, const JobStep *step, Command *command)
{
    command->fair_timeout_us = step->timeout_us;
    if (step->memory)
        set_option(command, OPT_MEMORY, (Value){.number = step->memory});
    /* As in SandboxFusion: answers to contest problems recurse deeply. */
    command->stack = step->memory > USUAL_STACK ? MIN(step->memory, MAX_STACK) : 0;
    if (!work->is_own)
        return;
    set_option(command, OPT_TIMEOUT, (Value){.number = step->timeout_us});
    set_option(command, OPT_CPU_TIME, (Value){0});
    set_option(command, OPT_IDLE_TIMEOUT, (Value){0});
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

static int take_step(const Session *session, const JobStep *step, Result **out, Error *err)
{
    const Work *work = session->work;
    AUTO_COMMAND Command *command = check_memory(command_new(NULL), err);
    if (!command)
        return -1;
    vec_each (word, step->argv)
        vec_push(&command->argv, *word);
    bool is_first = step == &work->compile || !has_step(&work->compile);
    command->bundle = is_first && files_go_with_command(work) ? &work->recipe->files : NULL;
    if (step->input.size)
        buf_add(&command->input, step->input.data, step->input.size);
    command->input_is_file = command->leaves_nothing = true;
    command->needs_whole_output = command->takes_no_excerpt = step == &work->run;
    set_variables(session, step, command);
    set_limits(work, step, command);
    AUTO_RESULT Result *result = execute(session, command, err);
    if (!result || check_start(command, result, err) < 0)
        return -1;
    *out = TAKE(result);
    return 0;
}

static Result *fetch_tree(const Session *session, Error *err)
{
    /* The sender asks which folder its copy is, to leave that out. None has this identity. */
    uint64_t nowhere[2] = {0};
    const char *argv[] = {"tree.read", session->work->fetch_tree, NULL};
    return run_builtin(session, argv, NULL, &(Buf){(char *)nowhere, sizeof nowhere}, err);
}

static Result *fetch_files(const Session *session, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings argv = {0};
    vec_push(&argv, BUILTIN_BUNDLE_GET);
    vec_push(&argv, arena_printf(&arena, "%" PRIu64, session->work->fetch_limit));
    vec_each (path, session->work->fetch)
        vec_push(&argv, *path);
    if (vec_push(&argv, NULL) && !arena.failed)
        return run_builtin(session, argv.items, NULL, NULL, err);
    fail_memory(err);
    return NULL;
}

int work_do(const Work *work, Sandbox *sandbox, Slot *slot, JobResults *results, Error *err)
{
    const Session session = {work, sandbox, slot};
    if (put_files(&session, err) < 0 ||
        (has_step(&work->compile) &&
         take_step(&session, &work->compile, &results->compile, err) < 0))
        return -1;
    if (has_step(&work->run) && (!results->compile || step_succeeded(results->compile)) &&
        take_step(&session, &work->run, &results->run, err) < 0)
        return -1;
    if (!fetches(work))
        return 0;
    results->fetch = (work->fetch_tree ? fetch_tree : fetch_files)(&session, err);
    return results->fetch ? 0 : -1;
}

void job_results_free(JobResults *results)
{
    result_free(results->compile);
    result_free(results->run);
    result_free(results->fetch);
    *results = (JobResults){0};
}
