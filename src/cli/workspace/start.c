#include "base/io.h"
#include "base/text.h"
#include "cli/workspace/commands.h"
#include "workspace/delivery.h"
#include "workspace/liveness.h"

/* A step's output is the sandbox's, so it gets no control over the terminal. */
static void show_output(const json_t *output, bool *at_line_start)
{
    AUTO_BUF Buf shown = {0};
    AUTO_FREE char *text = strdup(json_string_value(output) ?: "");
    for (char *line = text; line && *line;) {
        size_t length = strcspn(line, "\r\n");
        bool ends = line[length] != '\0';
        line[length] = '\0';
        if (length > 0) {
            buf_puts(&shown, *at_line_start ? "  " : "");
            text_add_printable(&shown, line);
            *at_line_start = false;
        }
        if (ends && !*at_line_start)
            buf_putc(&shown, '\n');
        *at_line_start |= ends;
        line += length + ends;
    }
    best_effort(write_all(STDERR_FILENO, buf_text(&shown), shown.size));
}

int start_in_view(Sandbox *workspace, Error *err)
{
    AUTO_REQUEST Request *request = request_start(workspace, &(Question){"start"}, err);
    bool at_line_start = true;
    for (int outcome; request;) {
        AUTO_JSON json_t *notice = NULL;
        outcome = request_wait(request, -1, &notice, err);
        const json_t *output = json_object_get(notice, "output");
        const char *step = json_get_text(notice, "step");
        if (output) {
            show_output(output, &at_line_start);
        } else if (outcome != HUTCH_AGAIN && !at_line_start) {
            best_effort(write_all(STDERR_FILENO, "\n", 1));
            at_line_start = true;
        }
        if (step)
            print_note("set-up step %s", step);
        if (outcome == 0 || outcome == -1)
            return outcome;
    }
    return -1;
}

Sandbox *connect_in_view(const char *name, const Command *command, const char **workdir, Error *err)
{
    enum {
        MAX_STARTS = 20
    };
    AUTO_STORE Store *store = store_open(NULL, name, err);
    AUTO_SANDBOX Sandbox *workspace = store ? handle_attach(store, &(Strings){0}, err) : NULL;
    if (!workspace)
        return NULL;
    liveness_heed_timeout(workspace, command);
    Handle *handle = handle_of(workspace, err);
    int outcome = fetch_ticket(handle, store, err);
    for (int starts = 0; outcome == TRY_AGAIN && starts < MAX_STARTS; starts++)
        outcome = start_in_view(workspace, err) ?: fetch_ticket(handle, NULL, err);
    if (outcome == TRY_AGAIN)
        fail(err, "stopped", "the workspace keeps being stopped before a command can start");
    *workdir = handle->workdir;
    return outcome == 0 ? TAKE(workspace) : NULL;
}
