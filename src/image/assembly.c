#include "image/assembly.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "base/path.h"
#include "image/worker.h"
#include "os/place.h"
#include "policy/quantity.h"

void assembly_free(Assembly *assembly)
{
    vec_each (lock, &assembly->locks)
        close(*lock);
    vec_free(&assembly->locks);
    vec_free(&assembly->layers);
    json_decref(TAKE(assembly->blobs));
    json_decref(TAKE(assembly->aliases));
}

int assembly_unpack(Assembly *assembly, int input, NewLayer *out, Error *err)
{
    Images *images = assembly->images;
    const Amount *limit = &assembly->limit;
    LayerJob job = {
        .layers = path_join(&images->arena, images->path, LAYERS_AREA),
        .lower = &assembly->layers,
        .limit = {limit->bytes - assembly->used.bytes, limit->files - assembly->used.files}};
    if (!(job.folder = images_draft_folder(images, err)))
        return -1;
    if (workers_unpack(input, &job, err) < 0)
        return same(err->code, "too_large")
                   ? with_fix(err,
                              "if you trust the image, raise --max-size %s or --max-files %" PRIu64,
                              size_text(limit->bytes).text, limit->files)
                   : -1;
    *out = (NewLayer){job.folder, path_join(&images->arena, job.folder, IMAGE_LAYER_ROOT),
                      job.diff_id, job.used, job.uses_lower};
    return images->arena.failed ? fail_memory(err) : 0;
}

/*
 * The name of a layer that holds copies of lower layers' files, and so is right only on top of
 * those. It is another hash function's, so that no archive can have it as its digest.
 */
static int stacked_name(const Assembly *assembly, const Digest *diff_id, Digest *out, Error *err)
{
    AUTO_HASHER Hasher hasher = {EVP_sha3_256()};
    vec_each (layer, &assembly->layers)
        hasher_add(&hasher, *layer, DIGEST_DIGITS);
    hasher_add(&hasher, diff_id->hex, DIGEST_DIGITS);
    return hasher_finish(&hasher, out, err);
}

/* Takes the lock. */
static int push(Assembly *assembly, const Digest *name, int lock, Error *err)
{
    if (!vec_push(&assembly->locks, lock)) {
        close(lock);
        return fail_memory(err);
    }
    AUTO_CLOSE int root = openat(lock, IMAGE_LAYER_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return fail_errno_as(err, "state", "open the layer %s", name->hex);
    /* overlayfs ignores an opaque top folder, and refuses a layer that comes twice. */
    Strings *layers = &assembly->layers;
    size_t kept = 0;
    if (!folder_is_opaque(root))
        vec_each (layer, layers)
            if (!same(*layer, name->hex))
                layers->items[kept++] = *layer;
    layers->count = kept;
    if (kept == IMAGE_MAX_LAYERS)
        return fail(err, "too_large", "the image would have more than %d layers", IMAGE_MAX_LAYERS);
    Arena *arena = &assembly->images->arena;
    return !vec_push(layers, arena_copy(arena, name->hex)) || arena->failed ? fail_memory(err) : 0;
}

/* The caller has the store's lock, so nobody is collecting. */
static int add_if_stored(Assembly *assembly, const Digest *name, Error *err)
{
    Images *images = assembly->images;
    const char *path = arena_printf(&images->arena, LAYERS_AREA "/%s", name->hex);
    AUTO_CLOSE int layer = openat(images->folder, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layer < 0 || flock(layer, LOCK_SH) < 0)
        return errno == ENOENT ? 0 : fail_errno_as(err, "state", "open %s/%s", images->path, path);
    return push(assembly, name, take_fd(&layer), err) < 0 ? -1 : 1;
}

int assembly_add_stored(Assembly *assembly, const Digest *diff_id, Error *err)
{
    Digest alias;
    if (digest_parse_hex(json_get_text(assembly->aliases, diff_id->hex), &alias))
        diff_id = &alias;
    Digest stacked;
    if (stacked_name(assembly, diff_id, &stacked, err) < 0)
        return -1;
    AUTO_CLOSE int lock = images_lock(assembly->images, err);
    return lock < 0 ? -1 : add_if_stored(assembly, diff_id, err) ?: add_if_stored(assembly, &stacked, err);
}

int assembly_add_image(Assembly *assembly, const json_t *record, Error *err)
{
    const json_t *layers = json_object_get(record, "layers");
    Digest name;
    for (size_t i = 0; digest_parse_hex(json_text_at(layers, i), &name); i++) {
        int is_stored = assembly_add_stored(assembly, &name, err);
        if (is_stored == 0)
            return fail(err, "damaged", "the image's layer %s is gone", name.hex);
        if (is_stored < 0)
            return -1;
    }
    return 0;
}

static int move_part(int from, int to, const char *name, mode_t mode)
{
    struct stat info;
    if (fstatat(from, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT && S_ISREG(mode) ? 0 : -1;
    errno = EINVAL;
    if ((info.st_mode & S_IFMT) != (mode & S_IFMT) || fchmodat(from, name, mode & 0777, 0) < 0)
        return -1;
    return renameat(from, name, to, name);
}

/* Of all that a worker may have left, only these two parts go into the store. */
static int fill_folder(const NewLayer *layer, const char *path, Error *err)
{
    char size[32];
    int length = snprintf(size, sizeof size, "%" PRIu64 "\n", layer->size.bytes);
    AUTO_CLOSE int from = open(layer->folder, O_FOLDER | O_CLOEXEC);
    AUTO_CLOSE int to = open(path, O_FOLDER | O_CLOEXEC);
    if (from < 0 || to < 0 || move_part(from, to, IMAGE_LAYER_ROOT, S_IFDIR | 0755) < 0 ||
        move_part(from, to, IMAGE_LAYER_OWNERS, S_IFREG | 0644) < 0 ||
        place_write(to, "size", size, (size_t)length) < 0)
        return fail_errno_as(err, "state", "store a layer");
    return 0;
}

int assembly_add(Assembly *assembly, const NewLayer *layer, Error *err)
{
    Images *images = assembly->images;
    Digest name = layer->diff_id;
    if (layer->uses_lower && stacked_name(assembly, &layer->diff_id, &name, err) < 0)
        return -1;
    const char *path = arena_printf(&images->arena, LAYERS_AREA "/%s", name.hex);
    const char *folder = images_draft_folder(images, err);
    if (!folder || fill_folder(layer, folder, err) < 0)
        return -1;
    assembly->used.bytes += layer->size.bytes;
    assembly->used.files += layer->size.files;
    AUTO_CLOSE int lock = images_lock(images, err);
    if (lock < 0)
        return -1;
    /* Somebody else may have stored it meanwhile. */
    if (renameat(AT_FDCWD, folder, images->folder, path) < 0 && errno != ENOTEMPTY &&
        errno != EEXIST)
        return fail_errno_as(err, "state", "make %s/%s", images->path, path);
    return add_if_stored(assembly, &name, err) > 0 ? 0 : -1;
}

static json_int_t total_size(const Assembly *assembly)
{
    Images *images = assembly->images;
    uint64_t total = 0;
    vec_each (layer, &assembly->layers) {
        AUTO_BUF Buf text = {0};
        const char *path = arena_printf(&images->arena, LAYERS_AREA "/%s/size", *layer);
        if (read_file_at(images->folder, path, &text, KIB) == 0)
            total += strtoull(buf_text(&text), NULL, 10);
    }
    return (json_int_t)total;
}

json_t *assembly_publish(Assembly *assembly, const char *name, const Digest *id,
                         const json_t *settings, Error *err)
{
    AUTO_JSON json_t *content = json_pack("{so}", "layers", json_texts(&assembly->layers));
    if (json_object_update(content, (json_t *)settings) < 0)
        return check_memory(NULL, err);
    AUTO_BUF Buf text = {0};
    json_add(&text, content, false);
    Digest own;
    if (digest_of(buf_text(&text), text.size, &own, err) < 0)
        return NULL;
    AUTO_JSON json_t *record =
        json_pack("{si ss ss+ sI sI sO*}", "version", IMAGE_FORMAT, "name", name, "id",
                  "sha256:", (id ?: &own)->hex, "stored", (json_int_t)time(NULL), "size",
                  total_size(assembly), "blobs", assembly->blobs);
    if (text.failed || json_object_update(record, content) < 0)
        return check_memory(NULL, err);
    return images_publish(assembly->images, record, err) < 0 ? NULL : TAKE(record);
}
