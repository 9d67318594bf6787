#include "runner/admission.h"

#include <sys/resource.h>

#include "os/holding.h"
#include "runner/cancel.h"

enum {
    /* A job's start and end wait for the kernel, and another can use the core meanwhile. */
    JOBS_FOR_A_CORE = 2,
    LEASE_US = 500 * 1000,
    MEASURE_INTERVAL_MS = 20,
    /* Few jobs come near their limit, so no more than one part in this many need be free. */
    MEMORY_RESERVE = 16,
    /* Twice what a job takes, which leaves half of them to the rest of the process. */
    DESCRIPTORS_FOR_A_JOB = 24,
};

void admission_init(Admission *admission, uint64_t most)
{
    *admission = (Admission){PTHREAD_MUTEX_INITIALIZER, usable_cores(), most};
    TAILQ_INIT(&admission->holders);
    TAILQ_INIT(&admission->waiting);
}

static void take_core_from(Admission *admission, Slot *slot)
{
    if (!slot->until_us)
        return;
    TAILQ_REMOVE(&admission->holders, slot, link);
    admission->on_cores--;
    slot->until_us = 0;
}

static void measure(Admission *admission)
{
    if (now_us() < admission->measured_us + MEASURE_INTERVAL_MS * 1000UL)
        return;
    struct rlimit files;
    admission->descriptors = getrlimit(RLIMIT_NOFILE, &files) == 0 ? files.rlim_cur : UINT64_MAX;
    admission->memory = usable_memory();
    admission->measured_us = now_us();
}

/* A job that is alone always has room, since nothing that we wait for would make more. */
static bool has_room(Admission *admission, uint64_t memory)
{
    if (admission->running == 0)
        return true;
    for (Slot *slot; (slot = TAILQ_FIRST(&admission->holders)) && slot->until_us <= now_us();)
        take_core_from(admission, slot);
    if (admission->on_cores >= JOBS_FOR_A_CORE * admission->cores)
        return false;
    measure(admission);
    return admission->running <
               MIN(admission->most, admission->descriptors / DESCRIPTORS_FOR_A_JOB) &&
           admission->memory.available >= MIN(memory, admission->memory.total / MEMORY_RESERVE);
}

static void call_next(const Admission *admission)
{
    if (!TAILQ_EMPTY(&admission->waiting))
        wakeup_send(&TAILQ_FIRST(&admission->waiting)->turn);
}

/* Lets go of the lock while it waits. Only the first in line watches for room that time brings. */
static int wait_in_line(Admission *admission, Slot *slot, uint64_t memory, int cancel_fd,
                        Error *err)
{
    if (wakeup_open(&slot->turn) < 0)
        return fail_errno(err, "wait for a job's turn");
    TAILQ_INSERT_TAIL(&admission->waiting, slot, link);
    int outcome = 0;
    while (outcome == 0) {
        bool is_first = slot == TAILQ_FIRST(&admission->waiting);
        if (is_first && has_room(admission, memory))
            break;
        pthread_mutex_unlock(&admission->lock);
        outcome =
            wait_or_cancel(slot->turn.fd, cancel_fd, is_first ? MEASURE_INTERVAL_MS : -1, err);
        wakeup_clear(&slot->turn);
        pthread_mutex_lock(&admission->lock);
    }
    TAILQ_REMOVE(&admission->waiting, slot, link);
    wakeup_close(&slot->turn);
    call_next(admission);
    return outcome;
}

int admission_enter(Admission *admission, Slot *slot, uint64_t memory, int cancel_fd, Error *err)
{
    HOLDING(&admission->lock);
    bool must_wait = !TAILQ_EMPTY(&admission->waiting) || !has_room(admission, memory);
    if (must_wait && wait_in_line(admission, slot, memory, cancel_fd, err) < 0)
        return -1;
    slot->admission = admission;
    slot->until_us = now_us() + LEASE_US;
    TAILQ_INSERT_TAIL(&admission->holders, slot, link);
    admission->on_cores++;
    admission->running++;
    return 0;
}

bool admission_has_idle_core(Admission *admission)
{
    HOLDING(&admission->lock);
    return admission->on_cores < admission->cores && TAILQ_EMPTY(&admission->waiting);
}

static void give_back(Admission *admission, Slot *slot, bool has_ended)
{
    if (!admission)
        return;
    HOLDING(&admission->lock);
    take_core_from(admission, slot);
    admission->running -= has_ended;
    call_next(admission);
}

void slot_yield_core(Slot *slot)
{
    give_back(slot->admission, slot, false);
}

void slot_leave(Slot *slot)
{
    give_back(TAKE(slot->admission), slot, true);
}
