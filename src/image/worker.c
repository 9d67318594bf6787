#include "image/worker.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "image/child.h"
#include "os/spawn.h"
#include "os/stream.h"
#include "sandbox/process.h"

#define NEW_LAYER "/run/hutch-image/new"
#define STORED_LAYERS "/run/hutch-image/layers"

enum {
    INPUT = 3,
    INTERRUPT_CHECK_MS = 1000, /* for a signal that comes just before the wait */
    /* A header, long names and attributes, which the limit on bytes does not count. */
    OVERHEAD_PER_FILE = 4 * KIB,
    OVERHEAD = 16 * MIB,
};

/* A worker's exit status is its error's place here, plus one. */
static const char *const codes[] = {"system", "bad_layer", "too_large"};

/* What the worker that unpacks says on its standard output. */
typedef struct {
    Amount used;
    uint64_t uses_lower;
} Report;

/* Inside */

/* The words are the two limits, and then the lower layers. */
static int unpack_input(char **words, Error *err)
{
    AUTO_CLOSE int folder = open(NEW_LAYER, O_FOLDER | O_CLOEXEC);
    AUTO_CLOSE int layers = open(STORED_LAYERS, O_FOLDER | O_CLOEXEC);
    if (folder < 0 || layers < 0)
        return fail_errno(err, "open the new layer");
    Unpacking job = {folder,
                     layers,
                     {(const char **)words + 2},
                     {strtoull(words[0], NULL, 10), strtoull(words[1], NULL, 10)}};
    while (job.lower.items[job.lower.count])
        job.lower.count++;
    umask(0);
    if (unpack(INPUT, &job, err) < 0)
        return -1;
    /* What follows the archive's end counts for the digest. */
    for (char rest[4 * KIB]; read(INPUT, rest, sizeof rest) > 0;)
        continue;
    Report report = {job.used, job.uses_lower};
    return write_all(STDOUT_FILENO, &report, sizeof report) < 0 ? fail_errno(err, "report") : 0;
}

int worker_main(char **words)
{
    Error err;
    if ((words[0] && words[1] ? unpack_input(words, &err)
                              : decompress(INPUT, STDOUT_FILENO, &err)) == 0)
        return 0;
    fputs(err.message, stderr);
    for (size_t i = 0; i < COUNT(codes); i++)
        if (same(codes[i], err.code))
            return (int)i + 1;
    return 1;
}

/* Outside */

typedef struct {
    Sandbox *sandbox;
    Process *process;
} Worker;

static void worker_free(Worker *worker)
{
    hutch_process_free(worker->process);
    sandbox_close(worker->sandbox);
}

#define AUTO_WORKER CLEANUP(worker_free)

static Sandbox *open_sandbox(const char *program, const Mounts *folders, Error *err)
{
    CLEANUP(policy_release) Policy *policy = check_memory(policy_new(), err);
    if (!policy || policy_add(policy, OPT_READ, program, NULL, NULL, err) < 0 ||
        policy_add(policy, OPT_MEMORY, "4G", NULL, NULL, err) < 0 ||
        policy_add(policy, OPT_MAX_OUTPUT, "4K", NULL, NULL, err) < 0)
        return NULL;
    const char *const environment[] = {"PATH=/usr/bin:/bin", "HOME=/nonexistent", NULL};
    PlanContext context = {environment, .without_workdir = true, .extra = folders};
    return sandbox_open(&(SandboxConfig){policy, context, {.single = true}}, err);
}

static int worker_start(Worker *worker, const Strings *words, const Mounts *folders, int input,
                        Error *err)
{
    const char *program = program_path(PROGRAM_IMAGE, err);
    if (!program)
        return -1;
    AUTO_COMMAND Command *command = command_new((const char *[]){program, WORKER_FLAG, NULL});
    if (!command)
        return fail_memory(err);
    vec_each (word, words)
        vec_push(&command->argv, *word);
    if (words->failed || command->argv.failed)
        return fail_memory(err);
    command->extra_fd = input;
    command->is_internal = true;
    if (!(worker->sandbox = open_sandbox(program, folders, err)))
        return with_context(err, "cannot make a sandbox to unpack in");
    const char *backend = sandbox_backend(worker->sandbox);
    if (!same(backend, "native") && !same(backend, "bwrap")) {
        fail(err, "unenforceable", "images need namespaces, which the backend %s lacks", backend);
        return with_fix(err, "hutch doctor");
    }
    worker->process = process_start(worker->sandbox, command, err);
    return worker->process ? 0 : -1;
}

static int start_unpacker(Worker *worker, const LayerJob *job, int input, Error *err)
{
    const unsigned flags = MOUNT_IS_FOLDER | MOUNT_AS_OWNER;
    Mount folders[] = {
        {MOUNT_WRITE, flags | MOUNT_OURS, NEW_LAYER, job->folder, .origin = FROM_DEFAULT,
         .reason = "the new layer"},
        {MOUNT_READ, flags, STORED_LAYERS, job->layers, .origin = FROM_DEFAULT,
         .reason = "the layers below it"},
    };
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings words = {0};
    vec_push(&words, arena_printf(&arena, "%" PRIu64, job->limit.bytes));
    vec_push(&words, arena_printf(&arena, "%" PRIu64, job->limit.files));
    vec_each (layer, job->lower)
        vec_push(&words, *layer);
    words.failed |= arena.failed;
    return worker_start(worker, &words, &(Mounts){folders, COUNT(folders)}, input, err);
}

/* NULL unless it has succeeded. */
static const Result *worker_finish(Worker *worker, Error *err)
{
    const Result *result;
    while (!(result = hutch_process_wait(worker->process, -1)))
        continue;
    bool has_exited = result->status == STATUS_EXITED;
    if (has_exited && result->exit_code == 0)
        return result;
    AUTO_BUF Buf end = {0};
    result_describe_end(result, &end);
    const char *said = buf_text(&result->output[1].kept);
    if (has_exited && result->exit_code <= (int)COUNT(codes))
        fail(err, codes[result->exit_code - 1], "%s", said);
    else if (result->has_error)
        *err = result->error;
    else
        fail(err, "bad_layer", "unpacking failed with status %d: %s", result_shell_status(result),
             end.size ? buf_text(&end) : said);
    return NULL;
}

/* Returns 1 if the unpacker has stopped reading, and 0 at the end of the data. */
static int pass_data(Worker *from, int to, const Amount *limit, Hasher *hasher, Error *err)
{
    uint64_t total = 0;
    for (char piece[64 * KIB];;) {
        if (interrupts_check(err) < 0)
            return -1;
        hutch_stream stream;
        ssize_t count =
            hutch_process_read(from->process, &stream, piece, sizeof piece, INTERRUPT_CHECK_MS);
        if (count == 0)
            return worker_finish(from, err) ? 0 : -1;
        if (count < 0 || stream != HUTCH_STDOUT)
            continue;
        total += (size_t)count;
        if (total - MIN(total, OVERHEAD + limit->files * OVERHEAD_PER_FILE) > limit->bytes)
            return fail(err, "too_large", "it decompresses to too much");
        hasher_add(hasher, piece, (size_t)count);
        if (write_all(to, piece, (size_t)count) < 0)
            return errno == EPIPE ? 1 : fail_errno(err, "pass a layer on");
    }
}

static int take_report(Worker *unpacker, bool has_stopped, LayerJob *job, Error *err)
{
    const Result *result = worker_finish(unpacker, err);
    if (!result)
        return -1;
    Report report;
    if (has_stopped || result->output[0].kept.size != sizeof report)
        return fail(err, "bad_layer", "unpacking ended early");
    memcpy(&report, result->output[0].kept.data, sizeof report);
    job->used.bytes = MIN(report.used.bytes, job->limit.bytes);
    job->used.files = MIN(report.used.files, job->limit.files);
    job->uses_lower = report.uses_lower;
    return 0;
}

int workers_unpack(int input, LayerJob *job, Error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(err, "make a pipe");
    AUTO_CLOSE int from = ends[0];
    AUTO_CLOSE int to = ends[1];
    best_effort(pipe_resize(to, MIB));
    AUTO_WORKER Worker decompressor = {0};
    AUTO_WORKER Worker unpacker = {0};
    if (worker_start(&decompressor, &(Strings){0}, NULL, input, err) < 0 ||
        start_unpacker(&unpacker, job, from, err) < 0)
        return -1;
    close_fd(&from);

    AUTO_HASHER Hasher hasher = {0};
    int has_stopped = pass_data(&decompressor, to, &job->limit, &hasher, err);
    close_fd(&to);
    if (has_stopped < 0 || take_report(&unpacker, has_stopped, job, err) < 0)
        return -1;
    return hasher_finish(&hasher, &job->diff_id, err);
}
