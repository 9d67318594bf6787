#include "tools/python/notebooks.h"

#include <inttypes.h>

#include "os/holding.h"

enum {
    LONGEST_NAME = 64,
};

void python_free(Python *python)
{
    if (!python)
        return;
    vec_each (notebook, &python->notebooks)
        notebook_free(*notebook);
    vec_free(&python->notebooks);
    template_destroy(&python->template);
    free(python);
}

static int check_name(const char *name, Error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (strlen(name) <= LONGEST_NAME && !name[strspn(name, allowed)])
        return 0;
    return fail(err, "bad_argument",
                "a notebook's name has at most %d letters, digits, dots, dashes and underscores",
                LONGEST_NAME);
}

/* The table is one of its users. */
static Notebook *add(Python *python, const char *name, const json_t *settings, Error *err)
{
    if (python->notebooks.count >= NOTEBOOKS_MAX_COUNT) {
        fail(err, "limit", "a workspace may have at most %d notebooks", NOTEBOOKS_MAX_COUNT);
        with_fix(err, "remove one with the notebook tool");
        return NULL;
    }
    Notebook *notebook = notebook_new(&python->template, name, settings, err);
    if (!notebook)
        return NULL;
    notebook->users = 1;
    if (python->template.toolbox->follows_restore && !settings)
        notebook_tell(notebook, VARIABLES_NOT_RESTORED);
    if (vec_push(&python->notebooks, notebook))
        return notebook;
    notebook_free(notebook);
    return check_memory(NULL, err);
}

Python *python_of(Toolbox *toolbox, Error *err)
{
    HOLDING(&toolbox->lock);
    if (toolbox->python)
        return toolbox->python;
    Python *python = check_memory(malloc(sizeof *python), err);
    if (!python)
        return NULL;
    *python = (Python){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (template_init(&python->template, toolbox) < 0)
        fail_errno(err, "prepare for Python");
    else if (add(python, DEFAULT_NOTEBOOK, NULL, err))
        return toolbox->python = python;
    python_free(python);
    return NULL;
}

Notebook *notebooks_take(Python *python, const char *name, NotebookWanted wanted,
                         const json_t *settings, Error *err)
{
    if (check_name(name, err) < 0)
        return NULL;
    HOLDING(&python->lock);
    Notebook *found = NULL;
    vec_each (notebook, &python->notebooks)
        if (same((*notebook)->name, name))
            found = *notebook;
    if (found && wanted == NOTEBOOK_NEW) {
        fail(err, "exists", "there is a notebook named \"%s\" already", name);
        return NULL;
    }
    if (!found && wanted == NOTEBOOK_EXISTING) {
        fail(err, "no_notebook", "there is no notebook named \"%s\"", name);
        with_fix(err, "the action \"list\" shows them");
        return NULL;
    }
    found = found ?: add(python, name, settings, err);
    if (found)
        found->users++;
    return found;
}

Notebook *notebooks_keep(Python *python, Notebook *notebook)
{
    HOLDING(&python->lock);
    notebook->users++;
    return notebook;
}

void notebooks_give_back(Python *python, Notebook *notebook)
{
    pthread_mutex_lock(&python->lock);
    bool is_last = --notebook->users == 0;
    pthread_mutex_unlock(&python->lock);
    if (is_last)
        notebook_free(notebook);
}

void notebooks_each(Python *python, void (*visit)(void *context, Notebook *notebook), void *context)
{
    Notebook *taken[NOTEBOOKS_MAX_COUNT];
    size_t count = 0;
    pthread_mutex_lock(&python->lock);
    vec_each (notebook, &python->notebooks) {
        (*notebook)->users++;
        taken[count++] = *notebook;
    }
    pthread_mutex_unlock(&python->lock);
    for (size_t i = 0; i < count; i++) {
        visit(context, taken[i]);
        notebooks_give_back(python, taken[i]);
    }
}

/* The caller has taken it, and so stays a user. */
static void unlist(Python *python, Notebook *notebook)
{
    HOLDING(&python->lock);
    size_t kept = 0;
    vec_each (other, &python->notebooks)
        if (*other != notebook)
            python->notebooks.items[kept++] = *other;
    notebook->users -= python->notebooks.count - kept;
    python->notebooks.count = kept;
}

/* The notebook tool */

static int end_notebook(Python *python, const ToolCall *call, const char *name, bool removes,
                        Error *err)
{
    Notebook *notebook = notebooks_take(python, name, NOTEBOOK_EXISTING, NULL, err);
    if (!notebook)
        return -1;
    int outcome = notebook_seize(notebook, call->cancel_fd, err);
    if (outcome == 0) {
        result_free(notebook_end(notebook, 0));
        buf_free(&notebook->news);
        notebook->is_removed |= removes && !same(name, DEFAULT_NOTEBOOK);
        if (notebook->is_removed)
            unlist(python, notebook);
        turn_give(&notebook->turn);
    }
    notebooks_give_back(python, notebook);
    return outcome;
}

static int create_notebook(Python *python, const ToolCall *call, const char *name, Error *err)
{
    if (call_check_folder(python->template.toolbox, call, err) < 0)
        return -1;
    AUTO_JSON json_t *settings =
        json_pack("{sO* sO*}", "cwd", call_value(call, "cwd"), "env", call_value(call, "env"));
    Notebook *notebook = check_memory(settings, err)
                             ? notebooks_take(python, name, NOTEBOOK_NEW, settings, err)
                             : NULL;
    if (notebook)
        notebooks_give_back(python, notebook);
    return notebook ? 0 : -1;
}

typedef struct {
    Buf text;
    json_t *entries;
} Listing;

static void list_notebook(void *context, Notebook *notebook)
{
    Listing *listing = context;
    const Toolbox *toolbox = notebook->template->toolbox;
    AUTO_ARENA Arena arena = {0};
    const char *cwd = call_folder(toolbox, &(ToolCall){.arguments = notebook->settings}, &arena)
                          ?: sandbox_plan(toolbox->sandbox)->cwd;
    HOLDING(&notebook->lock);
    if (notebook->process)
        buf_printf(&listing->text, "%s: has run %" PRIu64 " cells\n", notebook->name,
                   notebook->execution_count);
    else
        buf_printf(&listing->text, "%s: has no variables\n", notebook->name);
    json_array_append_new(listing->entries,
                          json_pack("{ss so sb sI}", "name", notebook->name, "cwd", json_text(cwd),
                                    "running", notebook->process != NULL, "execution_count",
                                    (json_int_t)notebook->execution_count));
}

static int act(Python *python, const ToolCall *call, Error *err)
{
    const char *action = call_text(call, "action") ?: "list";
    const char *name = call_text(call, "name") ?: DEFAULT_NOTEBOOK;
    if (same(action, "create"))
        return create_notebook(python, call, name, err);
    if (call_value(call, "cwd") || call_value(call, "env"))
        return fail(err, "bad_argument", "\"cwd\" and \"env\" go with the action \"create\"");
    return same(action, "list") ? 0 : end_notebook(python, call, name, same(action, "remove"), err);
}

static json_t *run_notebook(Toolbox *toolbox, const ToolCall *call, Error *err)
{
    Python *python = python_of(toolbox, err);
    if (!python || act(python, call, err) < 0)
        return NULL;
    Listing listing = {.entries = json_array()};
    notebooks_each(python, list_notebook, &listing);
    json_t *reply = reply_new(&listing.text, json_pack("{so}", "notebooks", listing.entries));
    buf_free(&listing.text);
    return reply;
}

static const Parameter parameters[] = {
    {"action", PARAMETER_TEXT, false,
     "list is the default. restart and remove drop the variables, and end a cell that runs.",
     "list|create|restart|remove"},
    {"name", PARAMETER_NAME, false, "By default the notebook of `persistent`."},
    {"cwd", PARAMETER_NAME, false, "For create: the folder in which it starts."},
    {"env", PARAMETER_VARIABLES, false, "For create: its environment variables."},
    {0},
};

const Tool notebook_tool = {
    .name = "notebook",
    .title = "Manage notebooks",
    .description = "List, create, restart or remove the notebooks in which python runs cells.",
    .traits = TOOL_DESTRUCTIVE,
    .parameters = parameters,
    .result_schema = "{\"notebooks\": {\"type\": \"array\"}}",
    .run = run_notebook,
};
