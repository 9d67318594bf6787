#include "tools/python/checkpoint.h"

#include <sys/socket.h>

#include "base/clock.h"
#include "os/holding.h"
#include "os/thread.h"
#include "tools/python/notebooks.h"
#include "tools/python/protocol.h"

enum {
    LONGEST_NEWS = 16 * KIB,
    PATIENCE_MS = 30000,
};

#define THREADS_LOST                                                                               \
    "the restore brought back no other threads, so a library that had some may hang"

typedef struct {
    char *name;
    json_t *settings;
    uint64_t execution_count;
    bool had_threads;
    int channel;      /* to its fork; -1 if it had variables, but could not be forked */
    Notebook *forked; /* with its `whole`, until the adoption */
    Process *process; /* from then on */
} Saved;

struct Checkpoint {
    Python *python;
    size_t room;
    size_t forks;
    size_t count;
    Saved all[NOTEBOOKS_MAX_COUNT];

    pthread_t adopter;
    bool has_adopter;
    Wakeup adopted; /* never cleared */
};

#define each_saved(saved, checkpoint)                                                              \
    for (__typeof__(&*(checkpoint)->all) saved = (checkpoint)->all;                                \
         saved < (checkpoint)->all + (checkpoint)->count; saved++)

/* Returns the socket for the fork. */
static int ask_to_fork(int interpreter, uint32_t request)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = python_socket(&ours);
    return theirs < 0 || frame_send(interpreter, request, NULL, &theirs, 1) < 0 ? -1
                                                                                : take_fd(&ours);
}

/* Has the init make the fork behind `channel` a command of its own. */
static Process *adopt(Toolbox *toolbox, int channel, bool sleeps)
{
    Error ignored;
    Limits limits = notebook_limits(tool_limits(sandbox_plan(toolbox->sandbox)));
    AUTO_COMMAND Command *command =
        tool_command(toolbox, (const char *[]){"python3", NULL}, &limits, &ignored);
    if (!command || (command->adopt_pid = python_expect_number(channel, PYTHON_SPARE)) < 0)
        return NULL;
    command->background = true;
    command->unattended = sleeps;
    command->extra_fd = channel;
    return process_start(toolbox->sandbox, command, &ignored);
}

static bool has_variables(Notebook *notebook)
{
    HOLDING(&notebook->lock);
    return notebook->process;
}

/* For who has the notebook's turn. */
static bool fork_notebook(Notebook *notebook, Saved *saved)
{
    Error ignored;
    if (!notebook->process || !notebook->is_ready ||
        turn_take(&notebook->whole, -1, deadline_in_ms(PATIENCE_MS), &ignored) < 0)
        return false;
    AUTO_CLOSE int channel = ask_to_fork(notebook->channel, PYTHON_CHECKPOINT);
    int threads = channel < 0 ? -1 : python_expect_number(channel, PYTHON_FORKED);
    if (threads < 0) {
        turn_give(&notebook->whole);
        return false;
    }
    saved->execution_count = notebook->execution_count;
    saved->had_threads = threads > 1;
    saved->channel = take_fd(&channel);
    return true;
}

/* A notebook that runs a cell is not waited for: a snapshot must not hang on it. */
static void save(void *context, Notebook *notebook)
{
    Checkpoint *checkpoint = context;
    Error ignored;
    char *name = has_variables(notebook) ? strdup(notebook->name) : NULL;
    if (!name)
        return;
    Saved *saved = &checkpoint->all[checkpoint->count++];
    *saved = (Saved){name, json_deep_copy(notebook->settings), .channel = -1};
    if (checkpoint->forks == checkpoint->room ||
        turn_take(&notebook->turn, -1, now_us(), &ignored) < 0)
        return;
    if (fork_notebook(notebook, saved)) {
        saved->forked = notebooks_keep(checkpoint->python, notebook);
        checkpoint->forks++;
    } else {
        turn_give(&notebook->turn);
    }
}

static Python *python_if_used(Toolbox *toolbox)
{
    HOLDING(&toolbox->lock);
    return toolbox->python;
}

Checkpoint *checkpoint_begin(Toolbox *toolbox, size_t room)
{
    Python *python = python_if_used(toolbox);
    Checkpoint *checkpoint = python ? calloc(1, sizeof *checkpoint) : NULL;
    if (!checkpoint)
        return NULL;
    checkpoint->python = python;
    checkpoint->room = room;
    if (wakeup_open(&checkpoint->adopted) == 0)
        notebooks_each(python, save, checkpoint);
    if (checkpoint->forks > 0)
        return checkpoint;
    checkpoint_free(checkpoint);
    return NULL;
}

/* The fork answers only after the pause, however long that is. */
static void *adopt_all(void *argument)
{
    Checkpoint *checkpoint = argument;
    each_saved (saved, checkpoint) {
        if (!saved->forked)
            continue;
        if (frame_send(saved->channel, PYTHON_DETACH, NULL, NULL, 0) == 0 &&
            wait_readable(saved->channel, -1, -1))
            saved->process = adopt(checkpoint->python->template.toolbox, saved->channel, true);
        if (!saved->process)
            shutdown(saved->channel, SHUT_RDWR);
        turn_give(&saved->forked->whole);
        notebooks_give_back(checkpoint->python, TAKE(saved->forked));
    }
    wakeup_send(&checkpoint->adopted);
    return NULL;
}

void checkpoint_dismiss(Checkpoint *checkpoint)
{
    each_saved (saved, checkpoint)
        shutdown(saved->channel, SHUT_RDWR);
}

void checkpoint_end(Checkpoint *checkpoint)
{
    each_saved (saved, checkpoint)
        if (saved->forked)
            turn_give(&saved->forked->turn);
    checkpoint->has_adopter = thread_start(&checkpoint->adopter, adopt_all, checkpoint) == 0;
    if (checkpoint->has_adopter)
        return;
    checkpoint_dismiss(checkpoint);
    adopt_all(checkpoint);
}

size_t checkpoint_count_forks(const Checkpoint *checkpoint)
{
    return checkpoint->forks;
}

void checkpoint_free(Checkpoint *checkpoint)
{
    checkpoint_dismiss(checkpoint);
    if (checkpoint->has_adopter)
        pthread_join(checkpoint->adopter, NULL);
    each_saved (saved, checkpoint) {
        close_fd(&saved->channel);
        hutch_process_free(saved->process);
        json_decref(saved->settings);
        free(saved->name);
    }
    wakeup_close(&checkpoint->adopted);
    free(checkpoint);
}

size_t checkpoint_add_pids(const Checkpoint *checkpoint, Pids *out)
{
    size_t before = out->count;
    if (!wait_readable(checkpoint->adopted.fd, -1, PATIENCE_MS))
        return 0;
    each_saved (saved, checkpoint)
        if (saved->process && !hutch_process_wait(saved->process, 0))
            vec_push(out, process_pid(saved->process));
    return out->count - before;
}

static bool resume(const Saved *saved, Notebook *notebook)
{
    AUTO_CLOSE int channel = saved->process ? ask_to_fork(saved->channel, PYTHON_RESUME) : -1;
    AUTO_PROCESS Process *process =
        channel < 0 ? NULL : adopt(notebook->template->toolbox, channel, false);
    AUTO_FRAME Frame news = {0};
    if (!process || frame_receive(channel, &news, LONGEST_NEWS, deadline_in_ms(PATIENCE_MS)) < 0 ||
        news.head.type != PYTHON_RESUMED)
        return false;
    notebook_adopt(notebook, TAKE(process), take_fd(&channel), saved->execution_count);
    notebook_tell(notebook, buf_text(&news.body));
    notebook_tell(notebook, saved->had_threads ? THREADS_LOST : "");
    return true;
}

static void restore(void *context, Notebook *notebook)
{
    const Checkpoint *checkpoint = context;
    const Saved *saved = NULL;
    for (size_t i = 0; i < checkpoint->count; i++)
        if (same(checkpoint->all[i].name, notebook->name))
            saved = &checkpoint->all[i];
    Error ignored;
    bool had_variables = has_variables(notebook);
    if (notebook_seize(notebook, -1, &ignored) < 0)
        return;
    result_free(notebook_end(notebook, 0));
    if (saved || had_variables)
        buf_free(&notebook->news);
    if (saved ? !resume(saved, notebook) : had_variables)
        notebook_tell(notebook, VARIABLES_NOT_RESTORED);
    turn_give(&notebook->turn);
}

void checkpoint_restore(const Checkpoint *checkpoint)
{
    Error ignored;
    /* A notebook that has been removed since comes back. */
    each_saved (saved, checkpoint) {
        Notebook *notebook = notebooks_take(checkpoint->python, saved->name, NOTEBOOK_ANY,
                                            saved->settings, &ignored);
        if (notebook)
            notebooks_give_back(checkpoint->python, notebook);
    }
    notebooks_each(checkpoint->python, restore, (void *)checkpoint);
}
