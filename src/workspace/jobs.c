#include "workspace/jobs.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/queue.h>
#include <time.h>

#include "base/clock.h"
#include "base/redact.h"
#include "os/holding.h"
#include "os/wakeup.h"
#include "workspace/job_archive.h"

enum {
    /* Well below the least --stop-after. */
    USE_GAP_US = 100 * 1000,
};

typedef struct Job {
    LIST_ENTRY(Job) link;
    Jobs *jobs;
    int id;
    json_t *facts;    /* the description as the archive should have it */
    Process *process; /* NULL once it has ended */
    Buf log;          /* its end: up to twice JOB_LOG_SIZE, so that dropping the rest is rare */
    uint64_t log_bytes;
    uint64_t next_use_us; /* for its own thread alone */
} Job;

typedef struct Waiter {
    LIST_ENTRY(Waiter) link;
    int id;
    Wakeup wakeup;
} Waiter;

struct Jobs {
    const Store *store;
    Sandbox *sandbox;
    pthread_mutex_t lock; /* for all below, and for every Job */
    pthread_cond_t one_ended;
    LIST_HEAD(, Job) live; /* those that run, and those whose end the disk had no room for */
    LIST_HEAD(, Waiter) waiters;
    size_t running;
    int last_id;
};

Jobs *jobs_new(const Store *store, Sandbox *sandbox)
{
    Jobs *jobs = malloc(sizeof *jobs);
    if (!jobs)
        return NULL;
    *jobs = (Jobs){store, sandbox, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
    AUTO_VEC JobIds ids = {0};
    job_archive_ids(store, &ids);
    jobs->last_id = ids.count ? ids.items[ids.count - 1] : 0;
    return jobs;
}

static Job *find_live(const Jobs *jobs, int id)
{
    Job *job = LIST_FIRST(&jobs->live);
    while (job && job->id != id)
        job = LIST_NEXT(job, link);
    return job;
}

static void drop(Job *job)
{
    LIST_REMOVE(job, link);
    json_decref(job->facts);
    buf_free(&job->log);
    free(job);
}

void jobs_free(Jobs *jobs)
{
    if (!jobs)
        return;
    pthread_mutex_lock(&jobs->lock);
    while (jobs->running > 0)
        pthread_cond_wait(&jobs->one_ended, &jobs->lock);
    for (Job *job = LIST_FIRST(&jobs->live), *next; job; job = next) {
        next = LIST_NEXT(job, link);
        drop(job);
    }
    pthread_mutex_unlock(&jobs->lock);
    free(jobs);
}

static void wake_waiters(const Job *job)
{
    for (Waiter *waiter = LIST_FIRST(&job->jobs->waiters); waiter; waiter = LIST_NEXT(waiter, link))
        if (waiter->id == job->id)
            wakeup_send(&waiter->wakeup);
}

/* What leaves the memory is added to the start of the log, while that has room. */
static void trim_log(Job *job)
{
    if (job->log.size <= JOB_LOG_SIZE)
        return;
    size_t excess = job->log.size - JOB_LOG_SIZE;
    uint64_t offset = job->log_bytes - job->log.size;
    uint64_t end = MIN(offset + excess, JOB_LOG_LIMIT - JOB_LOG_SIZE);
    if (offset < end)
        job_archive_extend_start(job->jobs->store, job->id, offset, job->log.data, end - offset);
    buf_drop_front(&job->log, excess);
}

static void add_to_log(Job *job, const char *data, size_t size)
{
    HOLDING(&job->jobs->lock);
    if (job->log.size + size >= 2 * JOB_LOG_SIZE)
        trim_log(job);
    buf_add(&job->log, data, size);
    job->log_bytes += size;
    wake_waiters(job);
}

static void forget_oldest(Jobs *jobs)
{
    AUTO_VEC JobIds ids = {0};
    job_archive_ids(jobs->store, &ids);
    size_t count = ids.count;
    vec_each (id, &ids) {
        Job *job = find_live(jobs, *id);
        if (count <= jobs->running + JOBS_MAX_KEPT)
            break;
        if (job && job->process)
            continue;
        if (job)
            drop(job);
        job_archive_forget(jobs->store, *id);
        count--;
    }
}

static void end_job(Job *job, const Result *result)
{
    Jobs *jobs = job->jobs;
    HOLDING(&jobs->lock);
    json_object_set_new(job->facts, "result", result_to_json(result, false));
    json_object_set_new(job->facts, "log_bytes", json_integer((json_int_t)job->log_bytes));
    hutch_process_free(TAKE(job->process));
    trim_log(job);
    wake_waiters(job);
    Error full;
    if (job_archive_save(jobs->store, job->id, job->facts, &job->log, &full) == 0)
        drop(job);
    jobs->running--;
    forget_oldest(jobs);
    pthread_cond_broadcast(&jobs->one_ended);
}

/* A job that prints is at work, and puts off the idle stop. A server that waits does not. */
static void count_as_use(Job *job)
{
    if (now_us() < job->next_use_us)
        return;
    job->next_use_us = now_us() + USE_GAP_US;
    Error ignored;
    int hold = sandbox_hold(job->jobs->sandbox, &ignored);
    close_fd(&hold);
}

static void *follow_job(void *context)
{
    Job *job = context;
    char piece[16 * KIB];
    hutch_stream stream;
    for (ssize_t size; (size = hutch_process_read(job->process, &stream, piece, sizeof piece, -1));)
        if (size > 0) {
            add_to_log(job, piece, (size_t)size);
            count_as_use(job);
        }
    const Result *result;
    while (!(result = hutch_process_wait(job->process, -1)))
        continue;
    end_job(job, result);
    return NULL;
}

/* The words go to the disk, so credentials in them are starred. */
static json_t *describe_command(const Command *command)
{
    json_t *words = json_array();
    for (size_t i = 0; i < command->argv.count; i++) {
        bool is_replaced = command->last_word_shown && i + 1 == command->argv.count;
        const char *word = is_replaced ? command->last_word_shown : command->argv.items[i];
        AUTO_FREE char *copy = word ? strdup(word) : NULL;
        if (copy) {
            redact(copy);
            json_array_append_new(words, json_text(copy));
        }
    }
    return words;
}

static int launch(Job *job, const Command *command, Error *err)
{
    Jobs *jobs = job->jobs;
    AUTO_PROCESS Process *process = process_start(jobs->sandbox, command, err);
    if (!process)
        return -1;
    job->facts = json_pack("{si so sI si sb si sn}", "id", job->id, "command",
                           describe_command(command), "started", (json_int_t)time(NULL), "pid",
                           process_pid(process), "running", false, "log_bytes", 0, "result");
    if (!job->facts)
        return fail_memory(err);
    if (job_archive_save(jobs->store, job->id, job->facts, NULL, err) < 0)
        return -1;
    job->process = process;
    pthread_t thread;
    errno = pthread_create(&thread, NULL, follow_job, job);
    if (errno) {
        fail_errno(err, "start a thread for the job");
        job_archive_forget(jobs->store, job->id);
        return -1;
    }
    pthread_detach(thread);
    process = NULL;
    return 0;
}

int jobs_start(Jobs *jobs, Command *command, Error *err)
{
    command->background = command->unattended = true;
    /* The log has the output, so the Result need keep next to none. */
    if (command_set(command, "merge_stderr", "true", err) < 0 ||
        command_set(command, "max_output", "1K", err) < 0)
        return -1;
    HOLDING(&jobs->lock);
    if (jobs->running >= JOBS_MAX_RUNNING) {
        fail(err, "busy", "a workspace may have at most %d jobs running", JOBS_MAX_RUNNING);
        return with_fix(err, "kill one, or wait for one to end");
    }
    Job *job = malloc(sizeof *job);
    if (!job)
        return fail_memory(err);
    *job = (Job){.jobs = jobs, .id = jobs->last_id + 1};
    LIST_INSERT_HEAD(&jobs->live, job, link);
    if (launch(job, command, err) < 0) {
        drop(job);
        return -1;
    }
    jobs->running++;
    return ++jobs->last_id;
}

/* With the lock held. */
static json_t *describe(const Jobs *jobs, int id, Buf *archived_log, Error *err)
{
    const Job *job = find_live(jobs, id);
    if (!job)
        return job_archive_load(jobs->store, id, archived_log, err);
    AUTO_JSON json_t *description = json_copy(job->facts);
    json_t *now = json_pack("{sb sI}", "running", job->process != NULL, "log_bytes",
                            (json_int_t)job->log_bytes);
    return check_memory(json_object_update_new(description, now) < 0 ? NULL : TAKE(description),
                        err);
}

json_t *jobs_list(Jobs *jobs, Error *err)
{
    HOLDING(&jobs->lock);
    AUTO_VEC JobIds ids = {0};
    job_archive_ids(jobs->store, &ids);
    json_t *list = ids.failed ? NULL : json_array();
    vec_each (id, &ids)
        json_array_append_new(list, describe(jobs, *id, NULL, err));
    return check_memory(list, err);
}

/* Lets go of the lock meanwhile. Returns false if patience has run out. */
static bool await_fd(Jobs *jobs, struct pollfd watch, int cancel_fd, uint64_t deadline)
{
    struct pollfd watched[] = {watch, {cancel_fd, POLLIN}};
    pthread_mutex_unlock(&jobs->lock);
    best_effort(poll(watched, COUNT(watched), ms_until(deadline)));
    pthread_mutex_lock(&jobs->lock);
    return !watched[1].revents && ms_until(deadline) != 0;
}

/* Waits until the job has ended or its log goes past `offset`, with the lock held. */
static int await_job(Jobs *jobs, int id, uint64_t offset, Patience patience, Error *err)
{
    Waiter waiter = {.id = id};
    if (wakeup_open(&waiter.wakeup) < 0)
        return fail_errno(err, "make a pipe");
    LIST_INSERT_HEAD(&jobs->waiters, &waiter, link);
    uint64_t deadline = deadline_in_ms(patience.timeout_ms);
    for (const Job *job; (job = find_live(jobs, id)) && job->process && job->log_bytes <= offset;) {
        if (!await_fd(jobs, (struct pollfd){waiter.wakeup.fd, POLLIN}, patience.cancel_fd,
                      deadline))
            break;
        wakeup_clear(&waiter.wakeup);
    }
    LIST_REMOVE(&waiter, link);
    wakeup_close(&waiter.wakeup);
    return 0;
}

json_t *jobs_wait(Jobs *jobs, int id, Patience patience, Error *err)
{
    HOLDING(&jobs->lock);
    return await_job(jobs, id, UINT64_MAX, patience, err) < 0 ? NULL
                                                              : describe(jobs, id, NULL, err);
}

json_t *jobs_read(Jobs *jobs, int id, LogPart part, uint64_t *offset, size_t limit, Buf *out,
                  Patience patience, Error *err)
{
    HOLDING(&jobs->lock);
    AUTO_BUF Buf archived = {0};
    json_t *description =
        await_job(jobs, id, *offset, patience, err) < 0 ? NULL : describe(jobs, id, &archived, err);
    if (!description)
        return NULL;
    const Job *job = find_live(jobs, id);
    const Buf *log = job ? &job->log : &archived;
    uint64_t total = (uint64_t)json_get_integer(description, "log_bytes");
    uint64_t end_begins =
        total - MIN(part == LOG_WHOLE ? log->size : MIN(log->size, JOB_LOG_SIZE), total);
    size_t size = 0;
    if (part == LOG_WHOLE && *offset < end_begins)
        size = job_archive_read_start(jobs->store, id, *offset, MIN(limit, JOB_LOG_SIZE), out);
    if (size == 0 && limit > 0) {
        *offset = MIN(MAX(*offset, end_begins), total);
        size = MIN(total - *offset, limit);
        buf_add(out, buf_text(log) + log->size - (total - *offset), size);
    }
    *offset += size;
    return description;
}

/* With the lock held. Gives NULL for a job that has ended. */
static int find_process(const Jobs *jobs, int id, Process **process, Error *err)
{
    AUTO_JSON json_t *description = describe(jobs, id, NULL, err);
    const Job *job = find_live(jobs, id);
    *process = job ? job->process : NULL;
    return description ? 0 : -1;
}

ssize_t jobs_write(Jobs *jobs, int id, const void *data, size_t size, Patience patience, Error *err)
{
    HOLDING(&jobs->lock);
    uint64_t deadline = deadline_in_ms(patience.timeout_ms);
    for (size_t done = 0;;) {
        Process *process;
        if (find_process(jobs, id, &process, err) < 0)
            return -1;
        if (!process || hutch_process_input_fd(process) < 0) {
            errno = EPIPE;
            return fail_errno(err, "write to job %d, %s", id,
                              process ? "whose input is not open" : "which has ended");
        }
        ssize_t taken = process_write(process, (const char *)data + done, size - done, 0, err);
        if (taken == -1)
            return -1;
        done += (size_t)MAX(taken, 0);
        /* A copy, because the job may end and close its own while we wait. */
        AUTO_CLOSE int input = fcntl(hutch_process_input_fd(process), F_DUPFD_CLOEXEC, 0);
        if (done == size || input < 0 ||
            !await_fd(jobs, (struct pollfd){input, POLLOUT}, patience.cancel_fd, deadline))
            return (ssize_t)done;
    }
}

int jobs_close_input(Jobs *jobs, int id, Error *err)
{
    HOLDING(&jobs->lock);
    Process *process;
    if (find_process(jobs, id, &process, err) < 0)
        return -1;
    if (process)
        hutch_process_close_input(process);
    return 0;
}

int jobs_resize(Jobs *jobs, int id, int columns, int rows, Error *err)
{
    HOLDING(&jobs->lock);
    Process *process;
    if (find_process(jobs, id, &process, err) < 0)
        return -1;
    return process ? process_resize(process, columns, rows, err) : 0;
}

int jobs_kill(Jobs *jobs, int id, int signal, Error *err)
{
    HOLDING(&jobs->lock);
    Process *process;
    if (find_process(jobs, id, &process, err) < 0)
        return -1;
    if (process && signal)
        hutch_process_signal(process, signal);
    else if (process)
        hutch_process_cancel(process);
    return 0;
}
