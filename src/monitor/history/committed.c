/* Whether a change to a held path only restores content from one of the host's commits. */
#include "monitor/history/parts.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/path.h"

enum {
    MAX_COMMITS = 2000, /* searched for one file, nearest to a ref first */
    MAX_SEARCH_US = 3 * 1000 * 1000,
};

typedef VEC(ObjectId) Ids;

/* A path in a working tree. */
typedef struct {
    Monitor *monitor;
    History *history;
    const char *head; /* the path of that tree's HEAD, from the common git folder */
    const char *name; /* from the top of the tree */
    size_t digits;
} TreePath;

static bool locate(Monitor *monitor, const char *path, Arena *arena, TreePath *out)
{
    const Checkout *found = NULL;
    vec_each (checkout, &monitor->checkouts)
        if (checkout->top && path_within(path, checkout->top) &&
            (!found || path_within(checkout->top, found->top)))
            found = checkout;
    if (!found || strstr(path + strlen(found->top), "/.git/") || ends_with(path, "/.git") ||
        !path_within(found->gitdir, found->common))
        return false;
    vec_each (history, &monitor->histories)
        if (same((*history)->path, found->common)) {
            *out =
                (TreePath){monitor, *history,
                           relative_join(arena, path_below(found->gitdir, found->common), "HEAD"),
                           path_below(path, found->top), history_id_digits(*history)};
            return true;
        }
    return false;
}

static bool read_as(const TreePath *where, const ObjectId *id, const char *type, Buf *out)
{
    return same(git_read_object(where->monitor, where->history, id, out) ?: "", type);
}

/* Each entry is "MODE NAME", a NUL, and the id in binary. */
TreeEntry tree_find(const Buf *tree, const char *name, size_t length, size_t digits)
{
    TreeEntry entry = {0};
    for (size_t at = 0; at < tree->size;) {
        const char *text = tree->data + at;
        const char *id = text + strlen(text) + 1;
        const char *space = strchr(text, ' ');
        at += strlen(text) + 1 + digits / 2;
        if (at > tree->size || !space || strlen(space + 1) != length ||
            memcmp(space + 1, name, length) != 0)
            continue;
        entry.mode = (unsigned)strtoul(text, NULL, 8);
        for (size_t i = 0; i < digits / 2; i++)
            snprintf(entry.id.text + 2 * i, 3, "%02x", (unsigned char)id[i]);
        break;
    }
    return entry;
}

/* Returns false if the commit or one of its trees cannot be read. */
static bool find_in_commit(const TreePath *where, const Buf *commit, TreeEntry *entry)
{
    *entry = (TreeEntry){S_IFDIR};
    if (!starts_with(buf_text(commit), "tree ") ||
        !id_parse(commit->data + 5, commit->size - 5, &entry->id))
        return false;
    AUTO_BUF Buf tree = {0};
    for (const char *name = where->name; *name; name += *name == '/') {
        size_t length = strcspn(name, "/");
        if (entry->mode != S_IFDIR) {
            entry->mode = 0;
            break;
        }
        if (!read_as(where, &entry->id, "tree", &tree))
            return false;
        *entry = tree_find(&tree, name, length, where->digits);
        name += length;
    }
    return true;
}

static void add_id(Ids *ids, const ObjectId *id)
{
    vec_each (known, ids)
        if (same(known->text, id->text))
            return;
    if (ids->count < MAX_COMMITS)
        vec_push(ids, *id);
}

/* A commit's parents, or what a tag names. */
static void add_ancestors(const Buf *object, Ids *ids)
{
    for (const char *line = buf_text(object); *line && *line != '\n'; line += *line == '\n') {
        ObjectId id;
        if ((starts_with(line, "parent ") || starts_with(line, "object ")) &&
            id_parse(line + 7, strlen(line + 7), &id))
            add_id(ids, &id);
        line += strcspn(line, "\n");
    }
}

/* The likeliest come first: where the last file was found, and what is checked out now. */
static void add_tips(const TreePath *where, Ids *ids)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Refs tips = {0};
    ObjectId head = {""};
    refs_before(where->history, &arena, &tips);
    ref_resolve(where->history, where->head, &head);
    if (*where->history->last_found.text)
        add_id(ids, &where->history->last_found);
    vec_each (tip, &tips)
        if (same(tip->id.text, head.text))
            add_id(ids, &head);
    vec_each (tip, &tips)
        if (ids->count < MAX_COMMITS / 2)
            add_id(ids, &tip->id);
}

static TreeEntry entry_for(const TreePath *where, const Content *content)
{
    return (TreeEntry){git_mode(content->mode), object_id("blob", &content->data, where->digits)};
}

/* A commit that a command made counts only if the host has had that content at a held path. */
static bool is_in_a_commit(const TreePath *where, const TreeEntry *wanted)
{
    Monitor *monitor = where->monitor;
    History *history = where->history;
    AUTO_BUF Buf object = {0};
    if (ledger_has(monitor, history, &wanted->id) || !read_as(where, &wanted->id, "blob", &object))
        return false;
    bool is_accepted = ledger_has_accepted(monitor, history, &wanted->id);
    AUTO_VEC Ids ids = {0};
    add_tips(where, &ids);
    history->deadline_us = history->deadline_us ?: now_us() + MAX_SEARCH_US;
    for (size_t next = 0; next < ids.count && (next == 0 || now_us() < history->deadline_us);
         next++) {
        ObjectId id = ids.items[next];
        const char *type = git_read_object(monitor, history, &id, &object) ?: "";
        TreeEntry entry;
        if (same(type, "commit") || same(type, "tag"))
            add_ancestors(&object, &ids);
        if (same(type, "commit") && find_in_commit(where, &object, &entry) &&
            entry.mode == wanted->mode && same(entry.id.text, wanted->id.text) &&
            (is_accepted || !ledger_has(monitor, history, &id))) {
            history->last_found = id;
            return true;
        }
    }
    return false;
}

/* From HEAD back to the first commit that is the host's, none may have the path. */
static bool is_absent_at_head(const TreePath *where)
{
    AUTO_VEC Ids ids = {0};
    AUTO_BUF Buf commit = {0};
    ObjectId id;
    TreeEntry entry;
    if (!ref_resolve(where->history, where->head, &id))
        return false;
    for (int steps = 0; steps < MAX_COMMITS; steps++, id = ids.items[0]) {
        if (!read_as(where, &id, "commit", &commit) || !find_in_commit(where, &commit, &entry) ||
            entry.mode)
            return false;
        if (!ledger_has(where->monitor, where->history, &id))
            return true;
        ids.count = 0;
        add_ancestors(&commit, &ids);
        if (ids.count == 0)
            return false;
    }
    return false;
}

/* As git stores a text file under `eol=crlf` or core.autocrlf. False unless all lines end so. */
static bool undo_crlf(const Content *content, Content *out)
{
    const char *text = buf_text(&content->data);
    out->mode = content->mode;
    for (size_t at = 0; at < content->data.size; at++) {
        if (text[at] == '\n' && (at == 0 || text[at - 1] != '\r'))
            return false;
        if (text[at] != '\r' || text[at + 1] != '\n')
            buf_putc(&out->data, text[at]);
    }
    return !out->data.failed && out->data.size < content->data.size;
}

bool history_has_content(Monitor *monitor, const char *path, const Content *content)
{
    AUTO_ARENA Arena arena = {0};
    TreePath where;
    if (!locate(monitor, path, &arena, &where))
        return false;
    TreeEntry wanted = entry_for(&where, content);
    if (is_in_a_commit(&where, &wanted))
        return true;
    AUTO_CONTENT Content stored = {0};
    if (!undo_crlf(content, &stored))
        return false;
    wanted = entry_for(&where, &stored);
    return is_in_a_commit(&where, &wanted);
}

bool history_allows_change(Monitor *monitor, const char *path, const Content *content)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CONTENT Content present = {0};
    TreePath where;
    if (!locate(monitor, path, &arena, &where) ||
        (content && !history_has_content(monitor, path, content)) ||
        (!content && !is_absent_at_head(&where)))
        return false;
    if (content_load(AT_FDCWD, path, HISTORY_MAX_FILE, &present) < 0)
        return errno == ENOENT;
    AUTO_CONTENT Content stored = {0};
    AUTO_BUF Buf blob = {0};
    TreeEntry lost = entry_for(&where, &present);
    if (!read_as(&where, &lost.id, "blob", &blob) && undo_crlf(&present, &stored))
        lost = entry_for(&where, &stored);
    ledger_accept(monitor, where.history, &lost.id);
    /* What is replaced must be recoverable: as any blob after an edit, from a commit if deleted. */
    return content ? read_as(&where, &lost.id, "blob", &blob) : is_in_a_commit(&where, &lost);
}

void history_rest(Monitor *monitor)
{
    vec_each (history, &monitor->histories) {
        git_stop(*history);
        ledger_forget(*history);
        (*history)->has_git_failed = false;
        (*history)->deadline_us = 0;
        (*history)->last_found = (ObjectId){""};
    }
}
