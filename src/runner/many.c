#include "runner/many.h"

#include "os/holding.h"
#include "os/thread.h"
#include "runner/cancel.h"
#include "runner/reply.h"

enum {
    /* Enough for inputs on which the program hangs to time out side by side. */
    MAX_THREADS = 64
};

typedef struct {
    const Job *job;
    JsonWriter *reply;
    atomic_size_t taken;
    atomic_bool is_cancelled;

    pthread_mutex_t lock;
    pthread_cond_t has_written;
    size_t written;
} Batch;

/* Each thread holds its result until the earlier ones are written, which bounds the memory. */
static void write_in_turn(Batch *batch, size_t index, const JobRun *run)
{
    HOLDING(&batch->lock);
    while (batch->written < index)
        pthread_cond_wait(&batch->has_written, &batch->lock);
    if (!batch->is_cancelled) {
        buf_puts(&batch->reply->text, index > 0 ? ", " : "");
        job_reply(batch->reply, batch->job->request, run);
    }
    batch->written++;
    pthread_cond_broadcast(&batch->has_written);
}

static void *run_inputs(void *argument)
{
    Batch *batch = argument;
    const JobRequest *request = batch->job->request;
    for (size_t index; !batch->is_cancelled && (index = batch->taken++) < request->inputs.count;) {
        Error err;
        CLEANUP(job_run_free) JobRun run;
        if (job_run(batch->job, request->inputs.items[index], &run, &err) < 0)
            batch->is_cancelled = true;
        write_in_turn(batch, index, &run);
    }
    return NULL;
}

int job_run_many(const Job *job, JsonWriter *reply, Error *err)
{
    Batch batch = {job, reply, .lock = PTHREAD_MUTEX_INITIALIZER,
                   .has_written = PTHREAD_COND_INITIALIZER};
    pthread_t threads[MAX_THREADS - 1];
    size_t count = 0;
    buf_puts(&reply->text, "{\"results\": [");
    while (count < COUNT(threads) && count + 1 < job->request->inputs.count &&
           thread_start(&threads[count], run_inputs, &batch) == 0)
        count++;
    run_inputs(&batch);
    while (count > 0)
        pthread_join(threads[--count], NULL);
    buf_puts(&reply->text, "]}");
    return batch.is_cancelled ? fail_job_cancelled(err) : 0;
}
