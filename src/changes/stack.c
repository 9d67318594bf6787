#include "changes/stack.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/io.h"
#include "base/json.h"
#include "base/tree.h"

#define CURRENT "current.json"
#define SNAPSHOTS "snapshots"

enum {
    MAX_FILE_SIZE = 16 * MIB
};

static const char *exact_text(Arena *arena, const json_t *value)
{
    AUTO_BUF Buf text = {0};
    return json_add_exact(&text, value) && !text.failed ? arena_copy(arena, buf_text(&text)) : NULL;
}

static bool parse_layers(Stack *stack, const json_t *layers)
{
    if (!json_is_array(layers) || json_array_size(layers) > LAYERS_MAX)
        return false;
    for (stack->count = 0; stack->count < json_array_size(layers); stack->count++) {
        const json_t *item = json_array_get(layers, stack->count);
        const char *id = json_get_text(item, "id");
        if (!is_token(id))
            return false;
        StackLayer *layer = &stack->layers[stack->count];
        memcpy(layer->id.text, id, sizeof layer->id.text);
        layer->level = (int)json_integer_value(json_object_get(item, "level"));
    }
    return true;
}

static bool parse_stack(Stack *stack, const json_t *json)
{
    const json_t *held = json_object_get(json, "held");
    stack->held.count = 0;
    for (size_t i = 0; i < json_array_size(held); i++) {
        const char *path = exact_text(&stack->arena, json_array_get(held, i));
        if (!path || !vec_push(&stack->held, path))
            return false;
    }
    stack->source = exact_text(&stack->arena, json_object_get(json, "source"));
    stack->writable = json_is_true(json_object_get(json, "writable"));
    stack->time = json_integer_value(json_object_get(json, "time"));
    return parse_layers(stack, json_object_get(json, "layers")) && !stack->arena.failed;
}

/* A missing file is a failure with the errno ENOENT. */
static int read_stack(Stack *stack, int folder, const char *name, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (read_file_at(folder, name, &text, MAX_FILE_SIZE) < 0)
        return fail_errno(err, "read " CHANGES_FOLDER "/%s", name);
    AUTO_JSON json_t *json = json_parse(buf_text(&text), text.size, name, "damaged", err);
    if (json && json_integer_value(json_object_get(json, "format")) > STACK_FORMAT) {
        fail(err, "format", "the changes were stored by a newer hutch");
        return with_fix(err, "use that version");
    }
    if (json && parse_stack(stack, json))
        return 0;
    fail(err, "damaged", "the workspace's file " CHANGES_FOLDER "/%s is damaged", name);
    return with_fix(err, "copy what you need from " CHANGES_FOLDER "/" LAYERS_FOLDER
                         " in its folder, then `hutch reset NAME`");
}

static int write_stack(const Stack *stack, size_t first, int folder, const char *name, bool durable)
{
    json_t *layers = json_array();
    json_t *held = json_array();
    int failed = 0;
    for (size_t i = first; i < stack->count; i++)
        failed |= json_array_append_new(layers, json_pack("{ss si}", "id", stack->layers[i].id.text,
                                                          "level", stack->layers[i].level));
    vec_each (path, &stack->held)
        failed |= json_array_append_new(held, json_exact(*path));
    AUTO_JSON json_t *json =
        json_pack("{si sI so so sb so}", "format", STACK_FORMAT, "time", (json_int_t)time_now(),
                  "source", stack->source ? json_exact(stack->source) : json_null(), "held", held,
                  "writable", stack->writable && first == 0, "layers", layers);
    errno = ENOMEM;
    if (!json || failed)
        return -1;
    AUTO_BUF Buf text = {0};
    json_add(&text, json, false);
    return replace_file(folder, name, &text, durable);
}

/* Root's init reaches layers through an idmapped mount, where it is nobody to what root owns. */
static int make_passable(int dir, const char *name)
{
    if (mkdirat(dir, name, 0711) < 0)
        return errno == EEXIST ? 0 : -1;
    return geteuid() == 0 ? fchmodat(dir, name, 0711, 0) : 0;
}

int stack_open(Stack *stack, int store, bool create, Error *err)
{
    if (create && mkdirat(store, CHANGES_FOLDER, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "make a folder for the changes");
    stack->folder = open_beneath(store, CHANGES_FOLDER, O_RDONLY | O_DIRECTORY);
    if (stack->folder < 0)
        return errno == ENOENT && !create ? 0 : fail_errno(err, "open the folder of the changes");
    return read_stack(stack, stack->folder, CURRENT, err) < 0 && err->errnum != ENOENT ? -1 : 0;
}

void stack_close(Stack *stack)
{
    close_fd(&stack->folder);
    arena_free(&stack->arena);
    vec_free(&stack->held);
}

int stack_save(const Stack *stack, bool durable, Error *err)
{
    if (stack->count > 0 && write_stack(stack, 0, stack->folder, CURRENT, durable) < 0)
        return fail_errno(err, "store the list of layers");
    if (stack->count > 0 || stack->folder < 0)
        return 0;
    if ((unlinkat(stack->folder, CURRENT, 0) < 0 && errno != ENOENT) ||
        (durable && fsync(stack->folder) < 0))
        return fail_errno(err, "remove the list of layers");
    return 0;
}

static int open_holder(const Stack *stack, const StackLayer *layer, bool create)
{
    char path[sizeof LAYERS_FOLDER + sizeof layer->id];
    snprintf(path, sizeof path, LAYERS_FOLDER "/%s", layer->id.text);
    if (create &&
        (make_passable(stack->folder, LAYERS_FOLDER) < 0 || make_passable(stack->folder, path) < 0))
        return -1;
    return open_beneath(stack->folder, path, O_RDONLY | O_DIRECTORY);
}

int stack_new_layer(const Stack *stack, StackLayer *layer, Error *err)
{
    *layer = (StackLayer){.id = token_new()};
    int holder = open_holder(stack, layer, true);
    return holder < 0 ? fail_errno(err, "make a layer") : holder;
}

void stack_push(Stack *stack, StackLayer layer)
{
    memmove(stack->layers + 1, stack->layers, stack->count++ * sizeof layer);
    stack->layers[0] = layer;
}

int stack_holder(const Stack *stack, size_t index, Error *err)
{
    int holder = open_holder(stack, &stack->layers[index], false);
    return holder < 0 ? fail_errno(err, "open the layer %s", stack->layers[index].id.text) : holder;
}

int stack_layers(const Stack *stack, size_t count, Layers *out, Error *err)
{
    out->name = LAYER_FILES;
    for (out->count = 0; out->count < count; out->count++)
        if ((out->holders[out->count] = stack_holder(stack, out->count, err)) < 0)
            return -1;
    return 0;
}

/* Adds the names in a folder that may be missing, but for drafts. */
static int list_names(const Stack *stack, const char *folder, Arena *arena, Strings *out,
                      Error *err)
{
    if (stack->folder < 0)
        return 0;
    AUTO_DIR DIR *listing = open_listing(stack->folder, folder);
    if (!listing)
        return errno == ENOENT ? 0 : fail_errno(err, "list the %s", folder);
    errno = 0;
    for (const struct dirent *entry; (entry = next_entry(listing)); errno = 0)
        if (entry->d_name[0] != '.')
            vec_push(out, arena_copy(arena, entry->d_name));
    if (errno)
        return fail_errno(err, "list the %s", folder);
    return out->failed || arena->failed ? fail_memory(err) : 0;
}

static int mark_used(const Stack *stack, const char *name, json_t *used, Error *err)
{
    AUTO_STACK Stack user = STACK_INIT;
    if (read_stack(&user, stack->folder, name, err) < 0)
        return err->errnum == ENOENT ? 0 : -1;
    for (size_t i = 0; i < user.count; i++)
        if (json_object_set_new(used, user.layers[i].id.text, json_true()) < 0)
            return fail_memory(err);
    return 0;
}

int stack_collect(const Stack *stack, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings tags = {0};
    AUTO_VEC Strings ids = {0};
    AUTO_JSON json_t *used = json_object();
    if (stack->folder < 0)
        return 0;
    if (list_names(stack, LAYERS_FOLDER, &arena, &ids, err) < 0 ||
        snapshot_tags(stack, &arena, &tags, err) < 0 || mark_used(stack, CURRENT, used, err) < 0)
        return -1;
    vec_each (tag, &tags)
        if (mark_used(stack, relative_join(&arena, SNAPSHOTS, *tag), used, err) < 0)
            return -1;
    if (arena.failed)
        return fail_memory(err);

    AUTO_CLOSE int layers = open_beneath(stack->folder, LAYERS_FOLDER, O_PATH | O_DIRECTORY);
    vec_each (id, &ids)
        if (!json_object_get(used, *id) && tree_remove(layers, *id) < 0)
            return fail_errno(err, "delete the layer %s", *id);
    return 0;
}

int snapshot_check_tag(const char *tag, Error *err)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(tag);
    if (length > 0 && length <= SNAPSHOT_MAX_TAG && strspn(tag, allowed) == length &&
        !strchr(".-", *tag))
        return 0;
    fail(err, "usage", "\"%.100s\" cannot be a snapshot's tag", tag);
    return with_fix(err, "use up to %d letters, digits and \"._-\", and do not start with . or -",
                    SNAPSHOT_MAX_TAG);
}

typedef struct {
    char text[sizeof SNAPSHOTS + SNAPSHOT_MAX_TAG + 1];
} SnapshotPath;

static SnapshotPath snapshot_path(const char *tag)
{
    SnapshotPath path;
    snprintf(path.text, sizeof path.text, SNAPSHOTS "/%s", tag);
    return path;
}

int snapshot_write(const Stack *stack, const char *tag, Error *err)
{
    if (mkdirat(stack->folder, SNAPSHOTS, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "make a folder for snapshots");
    if (write_stack(stack, stack->writable, stack->folder, snapshot_path(tag).text, false) < 0)
        return fail_errno(err, "store the snapshot %s", tag);
    return 0;
}

static int check_exists(const Stack *stack, const char *tag, Error *err)
{
    if (snapshot_check_tag(tag, err) < 0)
        return -1;
    if (faccessat(stack->folder, snapshot_path(tag).text, F_OK, 0) < 0)
        return fail(err, "no_snapshot", "there is no snapshot %s", tag);
    return 0;
}

int snapshot_read(Stack *stack, const char *tag, Error *err)
{
    if (check_exists(stack, tag, err) < 0)
        return -1;
    return read_stack(stack, stack->folder, snapshot_path(tag).text, err);
}

int snapshot_remove(const Stack *stack, const char *tag, Error *err)
{
    if (check_exists(stack, tag, err) < 0)
        return -1;
    if (unlinkat(stack->folder, snapshot_path(tag).text, 0) < 0)
        return fail_errno(err, "remove the snapshot %s", tag);
    return 0;
}

int snapshot_tags(const Stack *stack, Arena *arena, Strings *out, Error *err)
{
    return list_names(stack, SNAPSHOTS, arena, out, err);
}

static int compare_snapshots(const void *first, const void *second)
{
    const Snapshot *a = first;
    const Snapshot *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

int snapshot_list(const Stack *stack, Arena *arena, Snapshots *out, Error *err)
{
    AUTO_VEC Strings tags = {0};
    if (snapshot_tags(stack, arena, &tags, err) < 0)
        return -1;
    vec_each (tag, &tags) {
        AUTO_STACK Stack stored = STACK_INIT;
        if (read_stack(&stored, stack->folder, snapshot_path(*tag).text, err) == 0)
            vec_push(out, (Snapshot){*tag, stored.time});
        else if (err->errnum != ENOENT)
            return -1;
    }
    vec_sort(out, compare_snapshots);
    return out->failed ? fail_memory(err) : 0;
}
