#include "changes/report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/path.h"
#include "base/text.h"

enum {
    NAMED_IN_A_NOTE = 5,
    STAT_NAME_WIDTH = 60,
};

int counts_of(const Changes *changes, Counts *out, Error *err)
{
    AUTO_VEC Items items = {0};
    *out = (Counts){0};
    if (items_gather(changes, false, &items, err) < 0)
        return -1;
    vec_each (item, &items) {
        const Change *change = item->change;
        if (change->in_git)
            out->git++;
        else if (change->before.mode && change->after.mode)
            out->modified++;
        else
            ++*(change->after.mode ? &out->added : &out->deleted);
    }
    return 0;
}

json_t *counts_to_json(const Counts *counts)
{
    return json_pack("{sI sI sI sI}", "added", (json_int_t)counts->added, "modified",
                     (json_int_t)counts->modified, "deleted", (json_int_t)counts->deleted, "git",
                     (json_int_t)counts->git);
}

void counts_describe(const Counts *counts, Buf *out)
{
    const size_t numbers[] = {counts->added, counts->modified, counts->deleted, counts->git};
    static const char *const words[] = {"added", "modified", "deleted", "in .git"};
    size_t start = out->size;
    for (size_t i = 0; i < COUNT(numbers); i++)
        if (numbers[i])
            buf_printf(out, "%s%zu %s", out->size > start ? ", " : "", numbers[i], words[i]);
    if (out->size == start)
        buf_puts(out, "no changes");
}

/* The patch. */

typedef enum {
    NOTE_CONFLICT,
    NOTE_HELD,
    NOTE_HISTORY,
    NOTE_GIT,
    NOTE_UNREAD,
    NOTE_FOLDER,
    NOTE_MODE,
    NOTE_SPECIAL,
    NOTE_KINDS,
} NoteKind;

static const char *const note_titles[NOTE_KINDS] = {
    [NOTE_CONFLICT] = "in conflict with the host",
    [NOTE_HELD] = "hooks or settings, which apply holds back",
    [NOTE_HISTORY] = "a repository would lose history, so apply holds these back",
    [NOTE_GIT] = "not in the patch, because git refuses paths in .git",
    [NOTE_UNREAD] = "content not in the patch, being over 64 MiB or unreadable",
    [NOTE_FOLDER] = "not in the patch, which cannot hold empty folders",
    [NOTE_MODE] = "modes not in the patch, which knows only 644 and 755",
    [NOTE_SPECIAL] = "FIFOs or sockets, which are never applied",
};

typedef struct {
    size_t count;
    size_t named;
    const char *paths[NAMED_IN_A_NOTE];
} Note;

/* Without a path, it is only counted. */
static void note_add(Note *note, const char *path)
{
    if (path && note->named < NAMED_IN_A_NOTE)
        note->paths[note->named++] = path;
    note->count++;
}

static void notes_describe(const Note *notes, Buf *out)
{
    for (NoteKind kind = 0; kind < NOTE_KINDS; kind++) {
        const Note *note = &notes[kind];
        if (note->count == 0)
            continue;
        buf_printf(out, "%s:", note_titles[kind]);
        for (size_t i = 0; i < note->named; i++) {
            buf_putc(out, ' ');
            text_add_quoted(out, note->paths[i]);
        }
        if (note->named == 0)
            buf_printf(out, " %zu of its objects, logs and the like", note->count);
        else if (note->count > note->named)
            buf_printf(out, " and %zu more", note->count - note->named);
        buf_putc(out, '\n');
    }
}

/* Whether a reader who saw only git's two modes would miss something. */
static bool hides_a_mode(const Item *item)
{
    mode_t before = item_origin(item)->before.mode;
    mode_t after = item->change->after.mode;
    if (!after || S_ISLNK(after))
        return false;
    if (!same_type(before, after))
        return after & S_IWOTH;
    mode_t changed = permissions(before) ^ permissions(after);
    return S_ISDIR(after) || changed & ~(changed & S_IXUSR ? 0111U : 0);
}

/* Each commit leaves these, and their names tell a reader nothing. The refs do. */
static bool is_git_routine(const char *path)
{
    static const char *const parts[] = {".git/objects/", ".git/logs/", ".git/COMMIT_EDITMSG",
                                        ".git/ORIG_HEAD"};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (strstr(path, parts[i]))
            return !strstr(path, "/info/"); /* alternates, which lead git to other folders */
    return false;
}

static void note_item(Note *notes, const Item *item, bool shown)
{
    const Change *change = item->change;
    if (change->conflict)
        note_add(&notes[NOTE_CONFLICT], change->shown);
    if (change->held)
        note_add(&notes[change->held & HELD_CODE ? NOTE_HELD : NOTE_HISTORY], change->shown);
    if (!shown)
        note_add(&notes[NOTE_GIT], is_git_routine(change->shown) ? NULL : change->shown);
    else if (hides_a_mode(item))
        note_add(&notes[NOTE_MODE], change->shown);
    else if (!is_blob(&change->before) && !is_blob(&change->after))
        note_add(&notes[NOTE_FOLDER], change->shown);
}

static int compare_edits_first(const void *a, const void *b)
{
    const Item *first = a;
    const Item *second = b;
    int order = !item_origin(first)->before.mode - !item_origin(second)->before.mode;
    return order ?: path_compare(first->change->shown, second->change->shown);
}

/* A model's reply is cut short, so edits come before new files, which may be build output. */
static void order_for_reader(Items *items, unsigned flags)
{
    if (flags & PATCH_FOR_SANDBOX)
        vec_sort(items, compare_edits_first);
}

static bool is_in_git(const Change *change)
{
    return change->in_git;
}

int report_patch(const Changes *changes, const PatchRequest *request, Buf *notes_out, Error *err)
{
    AUTO_VEC Items items = {0};
    if (items_gather(changes, true, &items, err) < 0)
        return -1;
    order_for_reader(&items, request->flags);
    Note notes[NOTE_KINDS] = {0};
    int stopped = 0;
    bool with_git = request->with_git || changes->stack.only_held;
    AUTO_PATCHER Patcher patcher = {&items, request->flags, with_git ? NULL : is_in_git};
    vec_each (item, &items) {
        bool shown = with_git || !item->change->in_git;
        note_item(notes, item, shown);
        if (!shown || stopped)
            continue;
        const Patch *patch = patcher_get(&patcher, item, err);
        if (!patch || (stopped = request->sink(request->context, &patch->text, err)) < 0)
            return -1;
        if (patch->tally.unread)
            note_add(&notes[NOTE_UNREAD], item->change->shown);
    }
    vec_each (path, &changes->special)
        note_add(&notes[NOTE_SPECIAL], *path);
    notes_describe(notes, notes_out);
    return 0;
}

/* The table. */

static const char *type_name(mode_t mode)
{
    if (!mode)
        return NULL;
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "folder" : S_ISLNK(mode) ? "link" : "other";
}

static void add_item_name(Buf *out, const Item *item)
{
    const Change *change = item->change;
    if (item->from) {
        text_add_printable(out, item->from->shown);
        buf_puts(out, " => ");
    }
    text_add_printable(out, change->shown);
    if (S_ISDIR(change->after.mode ? change->after.mode : change->before.mode))
        buf_putc(out, '/');
}

static void add_item_details(Buf *out, const Item *item, const Tally *tally)
{
    const Change *change = item->change;
    const Facts *before = &item_origin(item)->before;
    if (tally->binary || tally->unread)
        buf_printf(out, " %" PRIu64 " -> %" PRIu64 " bytes", before->size, change->after.size);
    if (tally->insertions)
        buf_printf(out, " +%zu", tally->insertions);
    if (tally->deletions)
        buf_printf(out, " -%zu", tally->deletions);
    if (before->mode && change->after.mode && !same_type(before->mode, change->after.mode))
        buf_printf(out, " (%s -> %s)", type_name(before->mode), type_name(change->after.mode));
    else if (before->mode && change->after.mode &&
             permissions(before->mode) != permissions(change->after.mode))
        buf_printf(out, " (mode %03o -> %03o)", permissions(before->mode),
                   permissions(change->after.mode));
    if (change->held)
        buf_puts(out, " [held back]");
    if (change->conflict)
        buf_printf(out, " [%s%s on the host]", change->in_doubt ? "perhaps " : "",
                   conflict_name(change->conflict));
}

static void add_stat_line(Buf *out, const Item *item, const Tally *tally, int width)
{
    AUTO_BUF Buf name = {0};
    AUTO_BUF Buf details = {0};
    add_item_name(&name, item);
    add_item_details(&details, item, tally);
    const char *status = item_status(item);
    buf_printf(out, "%-8s  %-*s%s\n", same(status, "type_changed") ? "replaced" : status,
               details.size ? width + 1 : 0, buf_text(&name), buf_text(&details));
}

static bool is_listed(const Change *change, bool with_git)
{
    return with_git || !change->in_git || change->held || change->conflict;
}

static bool is_unlisted(const Change *change)
{
    return !is_listed(change, false);
}

int report_stat(const Changes *changes, unsigned flags, bool with_git, Buf *out, Error *err)
{
    AUTO_VEC Items items = {0};
    Counts counts;
    if (items_gather(changes, true, &items, err) < 0 || counts_of(changes, &counts, err) < 0)
        return -1;
    if (items.count == 0)
        return 0;
    with_git |= changes->stack.only_held;
    order_for_reader(&items, flags);
    size_t width = 0;
    vec_each (item, &items)
        if (is_listed(item->change, with_git))
            width = MAX(width, strlen(item->change->shown) +
                                   (item->from ? strlen(item->from->shown) + 4 : 0));

    Tally total = {0};
    AUTO_PATCHER Patcher patcher = {&items, flags | PATCH_NO_BINARY, with_git ? NULL : is_unlisted};
    vec_each (item, &items) {
        if (!is_listed(item->change, with_git))
            continue;
        const Patch *patch = patcher_get(&patcher, item, err);
        if (!patch)
            return -1;
        add_stat_line(out, item, &patch->tally, (int)MIN(width, STAT_NAME_WIDTH));
        total.insertions += patch->tally.insertions;
        total.deletions += patch->tally.deletions;
        counts.added -= item->from != NULL;
        counts.deleted -= item->from != NULL;
        counts.modified += item->from != NULL;
    }
    counts_describe(&counts, out);
    buf_printf(out, "; +%zu -%zu lines\n", total.insertions, total.deletions);
    return out->failed ? fail_memory(err) : 0;
}

/* JSON. */

static json_t *side_to_json(const Facts *facts)
{
    if (!facts->mode)
        return json_null();
    char mode[8];
    snprintf(mode, sizeof mode, "%04o", permissions(facts->mode));
    return json_pack("{ss ss sI}", "type", type_name(facts->mode), "mode", mode, "size",
                     (json_int_t)facts->size);
}

static json_t *item_to_json(const Item *item, const Tally *tally)
{
    const Change *change = item->change;
    return json_pack(
        "{so ss so so so sb sI sI ss? sb sb}", "path", json_exact(change->shown), "status",
        item_status(item), "from", item->from ? json_exact(item->from->shown) : json_null(),
        "before", side_to_json(&item_origin(item)->before), "after", side_to_json(&change->after),
        "binary", tally->binary || tally->unread, "insertions", (json_int_t)tally->insertions,
        "deletions", (json_int_t)tally->deletions, "conflict", conflict_name(change->conflict),
        "held", change->held != 0, "git", change->in_git);
}

json_t *report_json(const Changes *changes, Error *err)
{
    AUTO_VEC Items items = {0};
    AUTO_JSON json_t *list = json_array();
    AUTO_JSON json_t *special = json_array();
    if (items_gather(changes, true, &items, err) < 0)
        return NULL;
    int failed = 0;
    AUTO_PATCHER Patcher patcher = {&items, PATCH_NO_BINARY};
    vec_each (item, &items) {
        const Patch *patch = patcher_get(&patcher, item, err);
        if (!patch)
            return NULL;
        failed |= json_array_append_new(list, item_to_json(item, &patch->tally));
    }
    vec_each (path, &changes->special)
        failed |= json_array_append_new(special, json_exact(*path));
    return check_memory(failed ? NULL : json_pack("{sO sO}", "changes", list, "special", special),
                        err);
}
