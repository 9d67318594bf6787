#include "changes/stack.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "base/io.h"
#include "base/json.h"

#define RESERVE CHANGES_FOLDER "/reserve"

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
        StackLayer *layer = &stack->layers[stack->count];
        layer->id = token_from(json_get_text(item, "id"));
        if (!*layer->id.text)
            return false;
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
    stack->last_copy = token_from(json_get_text(json, "last_copy"));
    stack->checkpoint = token_from(json_get_text(json, "checkpoint"));
    stack->only_held = json_is_true(json_object_get(json, "only_held"));
    stack->time = json_integer_value(json_object_get(json, "time"));
    return parse_layers(stack, json_object_get(json, "layers")) && !stack->arena.failed;
}

int stack_read(Stack *stack, int folder, const char *name, Error *err)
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

int stack_write(const Stack *stack, const char *name, bool durable)
{
    json_t *layers = json_array();
    json_t *held = json_array();
    int failed = 0;
    for (size_t i = 0; i < stack->count; i++)
        failed |= json_array_append_new(layers, json_pack("{ss si}", "id", stack->layers[i].id.text,
                                                          "level", stack->layers[i].level));
    vec_each (path, &stack->held)
        failed |= json_array_append_new(held, json_exact(*path));
    AUTO_JSON json_t *json = json_pack(
        "{si sI so so sb sb so ss* ss*}", "format", STACK_FORMAT, "time", (json_int_t)time_now(),
        "source", stack->source ? json_exact(stack->source) : json_null(), "held", held,
        "only_held", stack->only_held, "writable", stack->writable, "layers", layers, "last_copy",
        stack->writable && *stack->last_copy.text ? stack->last_copy.text : NULL, "checkpoint",
        *stack->checkpoint.text ? stack->checkpoint.text : NULL);
    errno = ENOMEM;
    if (!json || failed)
        return -1;
    AUTO_BUF Buf text = {0};
    json_add(&text, json, false);
    return replace_file(stack->folder, name, &text, durable);
}

/* Root's init uses an idmapped mount, where it does not own root's folders. So it needs o+x. */
static int make_passable(int dir, const char *name)
{
    if (mkdirat(dir, name, 0711) < 0)
        return errno == EEXIST ? 0 : -1;
    return geteuid() == 0 ? fchmodat(dir, name, 0711, 0) : 0;
}

int side_store_open(int store, const char *name, bool create, int *out, Error *err)
{
    if (create && mkdirat(store, name, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "make a folder for the %s changes", name);
    *out = open_beneath(store, name, O_RDONLY | O_DIRECTORY);
    if (*out < 0 && (create || errno != ENOENT))
        return fail_errno(err, "open the %s changes", name);
    return 0;
}

int stack_open(Stack *stack, int store, bool create, Error *err)
{
    if (create && mkdirat(store, CHANGES_FOLDER, 0700) < 0 && errno != EEXIST)
        return fail_errno(err, "make a folder for the changes");
    stack->folder = open_beneath(store, CHANGES_FOLDER, O_RDONLY | O_DIRECTORY);
    if (stack->folder < 0)
        return errno == ENOENT && !create ? 0 : fail_errno(err, "open the folder of the changes");
    return stack_read(stack, stack->folder, STACK_CURRENT, err) < 0 && err->errnum != ENOENT ? -1
                                                                                             : 0;
}

int stack_open_git(Stack *stack, int store, Error *err)
{
    AUTO_CLOSE int git = -1;
    if (git_store_open(store, false, &git, err) < 0)
        return -1;
    return git < 0 ? 0 : stack_open(stack, git, false, err);
}

void stack_close(Stack *stack)
{
    close_fd(&stack->folder);
    arena_free(&stack->arena);
    vec_free(&stack->held);
}

int stack_save(const Stack *stack, bool durable, Error *err)
{
    if (stack->count > 0 && stack_write(stack, STACK_CURRENT, durable) < 0)
        return fail_errno(err, "store the list of layers");
    if (stack->count > 0 || stack->folder < 0)
        return 0;
    if ((unlinkat(stack->folder, STACK_CURRENT, 0) < 0 && errno != ENOENT) ||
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

int stack_holder_of(const Stack *stack, Token id, Error *err)
{
    int holder = open_holder(stack, &(StackLayer){id}, false);
    return holder < 0 ? fail_errno(err, "open the layer %s", id.text) : holder;
}

int stack_holder(const Stack *stack, size_t index, Error *err)
{
    return stack_holder_of(stack, stack->layers[index].id, err);
}

int stack_layers(const Stack *stack, size_t count, Layers *out, Error *err)
{
    out->name = LAYER_FILES;
    for (out->count = 0; out->count < count; out->count++)
        if ((out->holders[out->count] = stack_holder(stack, out->count, err)) < 0)
            return -1;
    return 0;
}

const char *stack_describe(const Stack *stack, Arena *arena, const char *store)
{
    const char *top = stack->layers[0].id.text;
    const char *text = arena_printf(arena,
                                    "%s/" CHANGES_FOLDER "/" LAYERS_FOLDER LAYER_SEPARATOR
                                    "%s/" LAYER_FILES LAYER_SEPARATOR "%s/" LAYER_WORK,
                                    store, top, top);
    for (size_t i = 1; i < stack->count; i++)
        text = arena_printf(arena, "%s" LAYER_SEPARATOR "%s/" LAYER_FILES, text,
                            stack->layers[i].id.text);
    return text;
}

int stack_top_is_empty(const Stack *stack, Error *err)
{
    AUTO_LAYERS Layers layers = {0};
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Entries entries = {0};
    if (stack_layers(stack, 1, &layers, err) < 0 ||
        layers_list(&layers, "", 1, &arena, &entries, err) < 0)
        return -1;
    return entries.count == 0;
}

int stack_is_empty(const Stack *stack, Error *err)
{
    return stack->count == 1 ? stack_top_is_empty(stack, err) : stack->count == 0;
}

int store_is_unchanged(int store, Error *err)
{
    AUTO_STACK Stack workdir = STACK_INIT;
    AUTO_STACK Stack git = STACK_INIT;
    if (stack_open(&workdir, store, false, err) < 0 || stack_open_git(&git, store, err) < 0)
        return -1;
    int is_empty = stack_is_empty(&workdir, err);
    return is_empty == 1 ? stack_is_empty(&git, err) : is_empty;
}

int stack_list_names(const Stack *stack, const char *folder, Arena *arena, Strings *out, Error *err)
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

void reserve_make(int store)
{
    AUTO_CLOSE int file = openat(store, RESERVE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct statvfs disk;
    if (file < 0 || fstatvfs(file, &disk) < 0)
        return;
    uint64_t size = MIN((uint64_t)disk.f_bavail * disk.f_frsize / 2, (uint64_t)MIB);
    if (fallocate(file, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) < 0)
        reserve_release(store);
}

void reserve_release(int store)
{
    best_effort(unlinkat(store, RESERVE, 0));
}
