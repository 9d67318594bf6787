#include "changes/journal.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/json.h"
#include "base/path.h"

#define JOURNAL "applying.json"
#define STAGED_PREFIX ".hutch-%s-"

StagedName staged_name(const Token *token, size_t number)
{
    StagedName name;
    snprintf(name.text, sizeof name.text, STAGED_PREFIX "%zu", token->text, number);
    return name;
}

int journal_write(const Stack *stack, const Journal *journal, Error *err)
{
    json_t *folders = json_array();
    int failed = 0;
    vec_each (folder, &journal->folders)
        failed |= json_array_append_new(folders, json_pack("{so si si}", "path",
                                                           json_exact(folder->path), "before",
                                                           folder->before, "after", folder->after));
    AUTO_JSON json_t *json = json_pack("{si so ss ss so}", "format", STACK_FORMAT, "source",
                                       json_exact(stack->source), "layer", stack->layers[0].id.text,
                                       "token", journal->token.text, "folders", folders);
    if (!json || failed)
        return fail_memory(err);
    AUTO_BUF Buf text = {0};
    json_add(&text, json, false);
    if (replace_file(stack->folder, JOURNAL, &text, true) < 0)
        return fail_errno(err, "write the journal");
    return 0;
}

int set_folder_permissions(int host, const char *path, mode_t wanted)
{
    const char *name = *path ? path_name(path) : ".";
    AUTO_CLOSE int parent = open_parent(host, path);
    Facts facts;
    if (parent < 0 || facts_at(parent, name, &facts) < 0)
        return -1;
    errno = ENOTDIR;
    if (!S_ISDIR(facts.mode))
        return -1;
    if (permissions(facts.mode) == wanted)
        return 0;
    return fchmodat(parent, name, wanted | (facts.mode & S_ISGID), AT_SYMLINK_NOFOLLOW);
}

/* EACCES means that an earlier attempt has already restored a restrictive mode here or above. */
static bool is_settled(int errnum)
{
    return is_missing(errnum) || errnum == EACCES;
}

static int remove_staged(int host, const char *path, const char *token)
{
    char prefix[sizeof(StagedName)];
    snprintf(prefix, sizeof prefix, STAGED_PREFIX, token);
    AUTO_CLOSE int folder = open_beneath(host, path, O_PATH | O_DIRECTORY);
    AUTO_DIR DIR *listing = folder < 0 ? NULL : open_listing(folder, ".");
    if (!listing)
        return is_settled(errno) ? 0 : -1;
    for (const struct dirent *entry; (entry = next_entry(listing));)
        if (starts_with(entry->d_name, prefix) && unlinkat(folder, entry->d_name, 0) < 0)
            return -1;
    return 0;
}

static int settle_folder(int host, const json_t *folder, const char *token, bool done, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (!json_add_exact(&text, json_object_get(folder, "path")) || text.failed)
        return fail(err, "damaged", "the workspace's file " JOURNAL " is damaged");
    const char *path = buf_text(&text);
    json_int_t mode = json_integer_value(json_object_get(folder, done ? "after" : "before"));
    if (!done && remove_staged(host, path, token) < 0)
        return fail_errno(err, "remove the files that an apply left in ./%s", path);
    /* Any other mode is set already, and may have been changed by its owner since. */
    if (mode >= 0 && (mode & S_IRWXU) != S_IRWXU &&
        set_folder_permissions(host, path, (mode_t)mode) < 0 && !is_settled(errno))
        return fail_errno(err, "set the mode of ./%s", path);
    return 0;
}

static int settle(const Stack *stack, const json_t *journal, bool done, Error *err)
{
    AUTO_BUF Buf source = {0};
    const char *layer = json_get_text(journal, "layer");
    const char *token = json_get_text(journal, "token");
    if (!is_token(layer) || !is_token(token) ||
        !json_add_exact(&source, json_object_get(journal, "source")))
        return fail(err, "damaged", "the workspace's file " JOURNAL " is damaged");
    AUTO_CLOSE int host = open_top(buf_text(&source));
    if (host < 0)
        return is_missing(errno) ? 0 : fail_errno(err, "open %s", buf_text(&source));

    done |= stack->count == 0 || !same(stack->layers[0].id.text, layer);
    const json_t *folders = json_object_get(journal, "folders");
    for (size_t i = json_array_size(folders); i-- > 0;)
        if (settle_folder(host, json_array_get(folders, i), token, done, err) < 0)
            return -1;
    return 0;
}

static int settle_stored(int store, bool done, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (read_file_at(store, CHANGES_FOLDER "/" JOURNAL, &text, GIB) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "read the journal");
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_JSON json_t *journal = json_parse(buf_text(&text), text.size, JOURNAL, "damaged", err);
    if (!journal || stack_open(&stack, store, false, err) < 0 ||
        settle(&stack, journal, done, err) < 0)
        return -1;
    return unlinkat(stack.folder, JOURNAL, 0) < 0 ? fail_errno(err, "remove the journal") : 1;
}

int journal_settle(int store, Error *err)
{
    return settle_stored(store, false, err);
}

int journal_close(int store, Error *err)
{
    return settle_stored(store, true, err);
}
