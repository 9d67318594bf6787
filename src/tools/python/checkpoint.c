#include "tools/python/checkpoint.h"

#include "base/clock.h"
#include "os/holding.h"
#include "tools/python/notebooks.h"
#include "tools/python/protocol.h"

enum {
    LONGEST_NEWS = 16 * KIB,
    RESUME_PATIENCE_MS = 30000,
};

typedef struct {
    char *name;
    json_t *settings;
    uint64_t execution_count;
    Process *process; /* NULL if the notebook had variables, but could not be forked */
    int channel;
    Notebook *held; /* with its turn, until checkpoint_end */
} Saved;

struct Checkpoint {
    Python *python;
    size_t room; /* for further forks */
    size_t count;
    Saved all[NOTEBOOKS_MAX_COUNT];
};

/* Has the interpreter behind `asked` fork, and the init adopt that. `*channel` leads to the fork.
 */
static Process *fork_interpreter(Toolbox *toolbox, int asked, uint32_t request, int *channel)
{
    Error ignored;
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = python_socket(&ours);
    if (theirs < 0 || frame_send(asked, request, NULL, &theirs, 1) < 0)
        return NULL;
    close_fd(&theirs);
    Limits limits = notebook_limits(tool_limits(sandbox_plan(toolbox->sandbox)));
    AUTO_COMMAND Command *command =
        tool_command(toolbox, (const char *[]){"python3", NULL}, &limits, &ignored);
    if (!command || (command->adopt_pid = python_expect_pid(ours)) < 0)
        return NULL;
    command->background = true;
    command->unattended = request == PYTHON_CHECKPOINT;
    command->extra_fd = ours;
    Process *process = process_start(toolbox->sandbox, command, &ignored);
    if (process)
        *channel = take_fd(&ours);
    return process;
}

static bool has_variables(Notebook *notebook)
{
    HOLDING(&notebook->lock);
    return notebook->process;
}

/* A notebook that runs a cell is not waited for: a snapshot must not hang on it. */
static void save(void *context, Notebook *notebook)
{
    Checkpoint *checkpoint = context;
    Python *python = checkpoint->python;
    Error ignored;
    char *name = has_variables(notebook) ? strdup(notebook->name) : NULL;
    if (!name)
        return;
    Saved *saved = &checkpoint->all[checkpoint->count++];
    *saved = (Saved){name, json_deep_copy(notebook->settings), .channel = -1};
    if (checkpoint->room == 0 || turn_take(&notebook->turn, -1, now_us(), &ignored) < 0)
        return;
    saved->held = notebooks_keep(python, notebook);
    saved->execution_count = notebook->execution_count;
    if (notebook->process && notebook->is_ready)
        saved->process = fork_interpreter(python->template.toolbox, notebook->channel,
                                          PYTHON_CHECKPOINT, &saved->channel);
    checkpoint->room -= saved->process != NULL;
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
    notebooks_each(python, save, checkpoint);
    if (checkpoint->room < room)
        return checkpoint;
    checkpoint_free(checkpoint);
    return NULL;
}

void checkpoint_end(Checkpoint *checkpoint)
{
    for (size_t i = 0; checkpoint && i < checkpoint->count; i++) {
        Notebook *notebook = TAKE(checkpoint->all[i].held);
        if (!notebook)
            continue;
        turn_give(&notebook->turn);
        notebooks_give_back(checkpoint->python, notebook);
    }
}

void checkpoint_dismiss(Checkpoint *checkpoint)
{
    for (size_t i = 0; i < checkpoint->count; i++)
        close_fd(&checkpoint->all[i].channel);
}

void checkpoint_free(Checkpoint *checkpoint)
{
    checkpoint_end(checkpoint);
    for (size_t i = 0; checkpoint && i < checkpoint->count; i++) {
        Saved *saved = &checkpoint->all[i];
        close_fd(&saved->channel);
        hutch_process_free(saved->process);
        json_decref(saved->settings);
        free(saved->name);
    }
    free(checkpoint);
}

size_t checkpoint_add_pids(const Checkpoint *checkpoint, Pids *out)
{
    size_t before = out->count;
    for (size_t i = 0; i < checkpoint->count; i++) {
        Process *process = checkpoint->all[i].process;
        if (process && !hutch_process_wait(process, 0))
            vec_push(out, process_pid(process));
    }
    return out->count - before;
}

static bool resume(const Saved *saved, Notebook *notebook)
{
    AUTO_CLOSE int channel = -1;
    AUTO_PROCESS Process *process =
        saved->process
            ? fork_interpreter(notebook->template->toolbox, saved->channel, PYTHON_RESUME, &channel)
            : NULL;
    AUTO_FRAME Frame news = {0};
    if (!process ||
        frame_receive(channel, &news, LONGEST_NEWS, deadline_in_ms(RESUME_PATIENCE_MS)) < 0 ||
        news.head.type != PYTHON_RESUMED)
        return false;
    notebook_adopt(notebook, TAKE(process), take_fd(&channel), saved->execution_count);
    notebook_tell(notebook, buf_text(&news.body));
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
    for (const Saved *saved = checkpoint->all; saved < checkpoint->all + checkpoint->count;
         saved++) {
        Notebook *notebook = notebooks_take(checkpoint->python, saved->name, NOTEBOOK_ANY,
                                            saved->settings, &ignored);
        if (notebook)
            notebooks_give_back(checkpoint->python, notebook);
    }
    notebooks_each(checkpoint->python, restore, (void *)checkpoint);
}
