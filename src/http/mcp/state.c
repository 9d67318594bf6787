#include "http/mcp/state.h"

#include <stdio.h>

#include "base/clock.h"
#include "os/holding.h"
#include "workspace/keep.h"
#include "workspace/workspace.h"

enum {
    MAX_SESSIONS = 4096,
    MAX_LISTENERS = 64, /* half of the lane's workers */
    MAX_LETTERS = 1024,
};

typedef struct {
    char id[RANDOM_HEX_SIZE];
    const Revision *revision;
    uint64_t used_us; /* 0 if the place is free */
} Known;

struct McpState {
    pthread_mutex_t workspace_lock;
    Sandbox *workspace;
    char kept_name[STORE_MAX_NAME + 1];

    pthread_mutex_t lock;
    LIST_HEAD(, Mailbox) mailboxes;
    size_t listeners;
    Known sessions[MAX_SESSIONS];
};

McpState *mcp_state_new(void)
{
    McpState *state = calloc(1, sizeof *state);
    if (state) {
        pthread_mutex_init(&state->workspace_lock, NULL);
        pthread_mutex_init(&state->lock, NULL);
    }
    return state;
}

void mcp_state_free(McpState *state)
{
    if (!state)
        return;
    sandbox_close(state->workspace);
    AUTO_BUF Buf note = {0};
    keep_describe(state->kept_name, &note);
    if (note.size)
        dprintf(STDERR_FILENO, "hutch: %s\n", buf_text(&note));
    free(state);
}

Sandbox *mcp_shared_workspace(Site *site, Error *err)
{
    McpState *state = site->mcp;
    HOLDING(&state->workspace_lock);
    if (!state->workspace)
        state->workspace = workspace_open_for_model(site->policy, state->kept_name, err);
    return state->workspace;
}

/* Sessions */

static bool belongs_to(const Mailbox *mailbox, const char *session)
{
    return session && mailbox->session && same(mailbox->session, session);
}

static void end_requests(McpState *state, const char *session, bool only_listeners)
{
    Mailbox *each;
    LIST_FOREACH (each, &state->mailboxes, link) {
        if (belongs_to(each, session) && (each->listens || !only_listeners)) {
            each->is_ended = true;
            wakeup_send(&each->wakeup);
        }
    }
}

static Known *find(McpState *state, const char *id)
{
    for (Known *each = state->sessions; each < state->sessions + MAX_SESSIONS; each++)
        if (each->used_us && same(each->id, id))
            return each;
    return NULL;
}

int mcp_session_begin(McpState *state, const Revision *revision, char id[RANDOM_HEX_SIZE],
                      Error *err)
{
    if (random_hex(id, err) < 0)
        return -1;
    HOLDING(&state->lock);
    Known *oldest = state->sessions;
    for (Known *each = oldest; each < state->sessions + MAX_SESSIONS && oldest->used_us; each++)
        oldest = each->used_us < oldest->used_us ? each : oldest;
    *oldest = (Known){.revision = revision, .used_us = now_us()};
    memcpy(oldest->id, id, RANDOM_HEX_SIZE);
    return 0;
}

const Revision *mcp_session_find(McpState *state, const char *id, Error *err)
{
    HOLDING(&state->lock);
    Known *known = find(state, id);
    if (!known) {
        fail(err, "no_session", "there is no such session, or it has ended");
        with_fix(err, "send initialize without the header " SESSION_HEADER);
        return NULL;
    }
    known->used_us = now_us();
    return known->revision;
}

void mcp_session_end(McpState *state, const char *id)
{
    HOLDING(&state->lock);
    Known *known = find(state, id);
    if (known)
        known->used_us = 0;
    end_requests(state, id, false);
}

/* Mailboxes */

int mailbox_open(Mailbox *mailbox, McpState *state, const char *session, bool listens, Error *err)
{
    HOLDING(&state->lock);
    if (listens && state->listeners >= MAX_LISTENERS)
        return fail(err, "busy", "%d clients listen for notifications already", MAX_LISTENERS);
    if (wakeup_open(&mailbox->wakeup) < 0)
        return fail_errno(err, "make a pipe");
    if (listens)
        end_requests(state, session, true);
    *mailbox = (Mailbox){state, session, listens, mailbox->wakeup, json_array()};
    state->listeners += listens;
    LIST_INSERT_HEAD(&state->mailboxes, mailbox, link);
    return 0;
}

void mailbox_close(Mailbox *mailbox)
{
    if (!mailbox->state)
        return;
    HOLDING(&mailbox->state->lock);
    LIST_REMOVE(mailbox, link);
    mailbox->state->listeners -= mailbox->listens;
    wakeup_close(&mailbox->wakeup);
    json_decref(mailbox->letters);
}

json_t *mailbox_empty(Mailbox *mailbox)
{
    HOLDING(&mailbox->state->lock);
    wakeup_clear(&mailbox->wakeup);
    if (mailbox->is_ended)
        return NULL;
    json_t *letters = mailbox->letters;
    mailbox->letters = json_array();
    return letters;
}

void mailbox_post(McpState *state, const char *session, const json_t *message)
{
    HOLDING(&state->lock);
    Mailbox *each;
    LIST_FOREACH (each, &state->mailboxes, link) {
        if (belongs_to(each, session) && json_array_size(each->letters) < MAX_LETTERS) {
            json_array_append_new(each->letters, json_deep_copy(message));
            wakeup_send(&each->wakeup);
        }
    }
}
