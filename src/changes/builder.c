#include "changes/builder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "os/subids.h"

void builder_free(Builder *builder)
{
    arena_free(&builder->arena);
    vec_free(&builder->folders);
    vec_free(&builder->earlier_index);
    vec_free(&builder->index);
    json_decref(builder->places);
    json_decref(builder->reused);
}

static int mark_folder(int holder, const char *place, const char *attribute, const char *value)
{
    AUTO_CLOSE int folder = open_beneath(holder, place, O_RDONLY | O_DIRECTORY);
    return folder < 0 ? -1 : fsetxattr(folder, attribute, value, strlen(value), 0);
}

static int set_attributes(int holder, const char *place, const Facts *facts)
{
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, time_spec(facts->modified)};
    mode_t mode = permissions(facts->mode) | (S_ISDIR(facts->mode) ? facts->mode & S_ISGID : 0);
    if ((geteuid() == 0 || subids_entered()) &&
        fchownat(holder, place, facts->uid, facts->gid, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    if (utimensat(holder, place, times, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    return S_ISLNK(facts->mode) ? 0 : fchmodat(holder, place, mode, 0);
}

static bool builds_layer(const Builder *builder)
{
    return !builder->copies || builder->keeps_whiteouts;
}

static int add_folder(Builder *builder, const char *path, const char *place, const Entry *entry)
{
    BuiltFolder folder = {arena_copy(&builder->arena, place), entry->facts, entry->layer};
    if (entry->parts)
        folder.source = arena_copy(&builder->arena, path);
    errno = ENOMEM;
    if (!vec_push(&builder->folders, folder) || mkdirat(builder->holder, place, 0700) < 0)
        return -1;
    if (!entry->opaque || !builds_layer(builder))
        return 0;
    return mark_folder(builder->holder, place, OPAQUE_ATTRIBUTE, "y");
}

/* overlayfs hides the whiteouts in a folder with no lower one only if it has ORIGIN_ATTRIBUTE. */
static int add_whiteout(const Builder *builder, const char *place, Arena *arena)
{
    const char *parent = relative_parent(arena, place);
    if (mknodat(builder->holder, place, S_IFCHR, 0) < 0)
        return -1;
    if (same(parent, builder->name) ||
        mark_folder(builder->holder, parent, ORIGIN_ATTRIBUTE, "") == 0)
        return 0;
    return errno == ENOTSUP ? 0 : -1; /* then no overlay can be mounted on it either */
}

typedef struct {
    char text[64];
} FileKey;

/* An inode's number alone is not unique across the subvolumes of Btrfs. */
static FileKey file_key(const Facts *facts)
{
    FileKey key;
    snprintf(key.text, sizeof key.text, "%" PRIx64 " %" PRIx64 " %" PRIx64, facts->inode,
             facts->size, (uint64_t)facts->modified);
    return key;
}

static int remember(json_t **files, const Facts *facts, const char *place)
{
    *files = *files ?: json_object();
    errno = ENOMEM;
    return json_object_set_new(*files, file_key(facts).text, json_string_nocheck(place));
}

/* Links to each earlier file only once, or two equal files could end up sharing an inode. */
static bool find_earlier(const Builder *builder, const char *path, const Facts *facts,
                         Facts *before)
{
    return builder->earlier && layer_facts(builder->earlier, 0, path, before) == 0 &&
           before->mode == facts->mode && before->modified == facts->modified &&
           before->uid == facts->uid && before->gid == facts->gid &&
           !json_object_get(builder->reused, file_key(before).text);
}

static bool equals_earlier(const Builder *builder, const char *path, int file, mode_t type)
{
    AUTO_CLOSE int earlier = layer_open(builder->earlier, 0, path, type);
    return earlier >= 0 && content_equal(file, earlier, type) == 1 &&
           entry_has_same_attributes(file, earlier);
}

static bool link_to_earlier(Builder *builder, const char *path, const char *place,
                            const Facts *before)
{
    return remember(&builder->reused, before, "") == 0 &&
           layer_link(builder->earlier, 0, path, builder->holder, place) == 0;
}

/* Fills in `made`. */
static int copy_content(const Builder *builder, int file, const char *place, const Facts *facts,
                        Facts *made)
{
    AUTO_CLOSE int copy = content_copy(file, facts->mode, builder->holder, place);
    if (copy < 0)
        return -1;
    entry_copy_attributes(file, copy);
    return facts_at(copy, "", made) < 0 ? -1 : set_attributes(builder->holder, place, facts);
}

static int add_to_index(Builder *builder, const Facts *copy, const Facts *original)
{
    vec_push(&builder->index, (CopiedFile){copy->inode, original->inode, original->changed});
    return 0;
}

static int add_content(Builder *builder, const char *path, const char *place, const Entry *entry)
{
    const Facts *facts = &entry->facts;
    Facts copy;
    bool has_earlier = find_earlier(builder, path, facts, &copy);
    if (has_earlier && copy_index_has(&builder->earlier_index, &copy, facts) &&
        link_to_earlier(builder, path, place, &copy))
        return add_to_index(builder, &copy, facts);

    AUTO_CLOSE int file = layer_open(builder->from, entry->layer, path, facts->mode);
    if (file < 0)
        return -1;
    bool is_indexed = builder->makes_index && ctime_can_be_trusted(file, facts);
    bool is_linked = has_earlier && equals_earlier(builder, path, file, facts->mode) &&
                     link_to_earlier(builder, path, place, &copy);
    if (!is_linked && copy_content(builder, file, place, facts, &copy) < 0)
        return -1;
    return is_indexed ? add_to_index(builder, &copy, facts) : 0;
}

static int add_copy(Builder *builder, const char *path, const char *place, const Entry *entry)
{
    const Facts *facts = &entry->facts;
    /* A socket's copy is of no use, but in a layer it hides the file that it has replaced. */
    if (S_ISFIFO(facts->mode) || (S_ISSOCK(facts->mode) && builds_layer(builder)))
        return mknodat(builder->holder, place, (facts->mode & S_IFMT) | 0600, 0) < 0
                   ? -1
                   : set_attributes(builder->holder, place, facts);
    if (!S_ISREG(facts->mode) && !S_ISLNK(facts->mode))
        return 0;
    if (!facts->linked)
        return add_content(builder, path, place, entry);

    const char *first = json_get_text(builder->places, file_key(facts).text);
    if (first && linkat(builder->holder, first, builder->holder, place, 0) == 0)
        return 0;
    return add_content(builder, path, place, entry) < 0 ? -1
                                                        : remember(&builder->places, facts, place);
}

static int add_at(Builder *builder, const char *path, const Entry *entry, Arena *arena)
{
    const char *place = relative_join(arena, builder->name, path);
    if (S_ISDIR(entry->facts.mode))
        return add_folder(builder, path, place, entry);
    if (!entry->facts.mode && builds_layer(builder))
        return add_whiteout(builder, place, arena);
    if (builder->copies)
        return add_copy(builder, path, place, entry);
    if (layer_link(builder->from, entry->layer, path, builder->holder, place) == 0)
        return 0;
    return errno == EMLINK || errno == EXDEV ? add_copy(builder, path, place, entry) : -1;
}

int builder_add(Builder *builder, const char *path, const Entry *entry, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (add_at(builder, path, entry, &arena) < 0)
        return fail_errno(err, "store %s", *path ? path : "the workdir");
    return 0;
}

const char *builder_next_parent(Builder *builder, const char *path)
{
    const char *last = builder->last ?: "";
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        size_t length = (size_t)(slash - path);
        if (strncmp(last, path, length) == 0 && (last[length] == '/' || !last[length]))
            continue;
        builder->last = arena_slice(&builder->arena, path, length);
        return builder->arena.failed ? NULL : builder->last;
    }
    builder->last = path;
    return NULL;
}

/* Only once it is filled, since its entries would inherit a default ACL. */
static void copy_folder_attributes(const Builder *builder, const BuiltFolder *folder)
{
    AUTO_CLOSE int from = layer_open(builder->from, folder->layer, folder->source, S_IFDIR);
    AUTO_CLOSE int to = open_beneath(builder->holder, folder->path, O_RDONLY | O_DIRECTORY);
    entry_copy_attributes(from, to);
}

int builder_finish(Builder *builder, Error *err)
{
    if (builder->arena.failed)
        return fail_memory(err);
    for (size_t i = builder->folders.count; i-- > 0;) {
        const BuiltFolder *folder = &builder->folders.items[i];
        if (folder->source)
            copy_folder_attributes(builder, folder);
        if (set_attributes(builder->holder, folder->path, &folder->facts) < 0)
            return fail_errno(err, "store %s", folder->path);
    }
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): layers_list limits the depth */
static int add_children(Builder *builder, const char *path, LayerSet parts, bool opaque, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Entries entries = {0};
    if (layers_list(builder->from, path, parts, &arena, &entries, err) < 0)
        return -1;
    vec_each (entry, &entries) {
        if (opaque && !entry->facts.mode)
            continue;
        const char *child = relative_join(&arena, path, entry->name);
        if (arena.failed)
            return fail_memory(err);
        if (builder_add(builder, child, entry, err) < 0)
            return -1;
        if (entry->parts &&
            add_children(builder, child, entry->parts, opaque || entry->opaque, err) < 0)
            return -1;
    }
    return 0;
}

int builder_build_all(Builder *builder, Error *err)
{
    Entry top = {0};
    if (layer_facts(builder->from, 0, "", &top.facts) < 0)
        return fail_errno(err, "inspect %s", builder->from->name);
    if (builder_add(builder, "", &top, err) < 0 ||
        add_children(builder, "", layers_all(builder->from), false, err) < 0)
        return -1;
    return builder_finish(builder, err);
}
