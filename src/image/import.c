#include <fcntl.h>
#include <sys/stat.h>

#include "base/io.h"
#include "changes/image_root.h"
#include "image/manifest.h"
#include "image/pack.h"
#include "image/sources.h"
#include "os/linux/syscalls.h"

typedef struct {
    Assembly *assembly;
    int folder;
    LayoutKind kind;
} Layout;

static int open_file(const Layout *layout, const char *path, Error *err)
{
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = layout->kind == LAYOUT_USERS ? 0 : RESOLVE_BENEATH};
    AUTO_CLOSE int file = openat2(layout->folder, path, &how, sizeof how);
    struct stat info;
    if (file < 0 && errno == EXDEV)
        return fail(err, "bad_image", "its %.200s is a link that leads out of it", path);
    if (file < 0 || fstat(file, &info) < 0)
        return fail_errno_as(err, "bad_image", "open its %.200s", path);
    if (!S_ISREG(info.st_mode))
        return fail(err, "bad_image", "its %.200s is not a file", path);
    return take_fd(&file);
}

static int read_document(void *layout, const char *path, Buf *out, Error *err)
{
    AUTO_CLOSE int file = open_file(layout, path, err);
    if (file < 0)
        return -1;
    if (read_all(file, out, IMAGE_MAX_RECORD) < 0)
        return fail_errno_as(err, errno == EFBIG ? "too_large" : "system", "read its %.200s", path);
    return 0;
}

static int open_verified(const Layout *layout, const Blob *blob, Error *err)
{
    AUTO_CLOSE int file = open_file(layout, blob->path, err);
    Digest found;
    if (file >= 0 && blob->has_digest && layout->kind != LAYOUT_FETCHED &&
        (digest_of_file(file, &found, err) < 0 ||
         digest_expect(&found, &blob->digest, "it", err) < 0))
        return -1;
    return take_fd(&file);
}

static int add_layer(const Layout *layout, const Manifest *manifest, size_t index, Error *err)
{
    Assembly *assembly = layout->assembly;
    const LayerEntry *entry = &manifest->layers.items[index];
    AUTO_CLOSE int file = open_verified(layout, &entry->blob, err);
    int is_stored = file < 0 ? -1 : assembly_add_stored(assembly, &entry->diff_id, err);
    if (is_stored != 0)
        return is_stored;
    char byte;
    if (layout->kind == LAYOUT_FETCHED && pread(file, &byte, 1, 0) == 0)
        return fail(err, "lacks_blob", "it is empty");
    if (assembly->on_unpack)
        assembly->on_unpack(index + 1, manifest->layers.count);
    NewLayer layer;
    if (assembly_unpack(assembly, file, &layer, err) < 0 ||
        digest_expect(&layer.diff_id, &entry->diff_id, "its content", err) < 0)
        return -1;
    return assembly_add(assembly, &layer, err);
}

json_t *image_import_layout(Assembly *assembly, const char *path, LayoutKind kind, const char *name,
                            Error *err)
{
    int follows = kind == LAYOUT_USERS ? 0 : O_NOFOLLOW;
    AUTO_CLOSE int folder = open(path, O_FOLDER | O_CLOEXEC | follows);
    if (folder < 0) {
        fail_errno(err, "open %s", path);
        return NULL;
    }
    Layout layout = {assembly, folder, kind};
    AUTO_MANIFEST Manifest manifest;
    if (manifest_read(&(Documents){read_document, &layout}, name, &manifest, err) < 0)
        return NULL;
    AUTO_JSON json_t *blobs = json_array();
    for (size_t i = 0; i < manifest.layers.count; i++) {
        if (add_layer(&layout, &manifest, i, err) < 0) {
            with_context(err, "layer %zu", i + 1);
            return NULL;
        }
        /* Without it, a later pull only downloads more. */
        if (manifest.layers.items[i].blob.has_digest)
            json_array_append_new(blobs, json_string(manifest.layers.items[i].blob.digest.hex));
    }
    assembly->blobs = TAKE(blobs);
    return assembly_publish(assembly, name, &manifest.id, manifest.settings, err);
}

static bool has(int folder, const char *name)
{
    return faccessat(folder, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* A root file system may have a manifest.json of its own. */
static bool is_layout(const char *path)
{
    AUTO_CLOSE int folder = open(path, O_FOLDER | O_CLOEXEC);
    return has(folder, "oci-layout") ||
           ((has(folder, "manifest.json") || has(folder, "index.json")) && !has(folder, "bin") &&
            !has(folder, "usr") && !has(folder, "etc"));
}

static json_t *publish_plain(Assembly *assembly, const char *name, Error *err)
{
    AUTO_JSON json_t *settings = manifest_settings(NULL, err);
    return settings ? assembly_publish(assembly, name, NULL, settings, err) : NULL;
}

int image_add_folder(Assembly *assembly, const char *path, FolderKind kind, Error *err)
{
    Images *images = assembly->images;
    AUTO_VEC Strings below = {0};
    vec_each (name, &assembly->layers)
        vec_push(&below,
                 arena_printf(&images->arena, "%s/" LAYERS_AREA "/%s", images->path, *name));
    if (below.failed || images->arena.failed)
        return fail_memory(err);
    bool is_upper = kind != FOLDER_PLAIN;
    PackSource source = {path, is_upper, kind == FOLDER_UPPER_OF_ONE_ID ? &below : NULL,
                         images->folder, is_upper ? image_root_is_for_tools : NULL};
    Packer packer;
    if (packer_start(&packer, &source, err) < 0)
        return -1;
    NewLayer layer;
    int unpacked = assembly_unpack(assembly, packer.output, &layer, err);
    /* Its failure cuts the archive short, and so is the cause of the other. */
    if (packer_finish(&packer, err) < 0 || unpacked < 0)
        return -1;
    if (layer.size.files == 0)
        return is_upper ? 0 : fail(err, "bad_image", "it is empty");
    return assembly_add(assembly, &layer, err);
}

/* What an archive holds is known only once it is unpacked, so it is unpacked as if it were a layer.
 */
static json_t *import_archive(Assembly *assembly, int file, const char *name, Error *err)
{
    NewLayer layer;
    if (assembly_unpack(assembly, file, &layer, err) < 0)
        return NULL;
    if (layer.size.files == 0) {
        fail(err, "bad_image", "it is empty");
        return NULL;
    }
    if (is_layout(layer.root))
        return image_import_layout(assembly, layer.root, LAYOUT_UNPACKED, name, err);
    return assembly_add(assembly, &layer, err) < 0 ? NULL : publish_plain(assembly, name, err);
}

json_t *image_import(Assembly *assembly, const char *path, const char *name, Error *err)
{
    AUTO_CLOSE int file = same(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                          : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    struct stat info;
    if (file < 0 || fstat(file, &info) < 0) {
        fail_errno_as(err, "bad_image", "open it");
        return NULL;
    }
    if (S_ISCHR(info.st_mode) || S_ISBLK(info.st_mode)) {
        fail(err, "bad_image", "it is a %s, and no archive", isatty(file) ? "terminal" : "device");
        return NULL;
    }
    if (!S_ISDIR(info.st_mode))
        return import_archive(assembly, file, name, err);
    if (is_layout(path))
        return image_import_layout(assembly, path, LAYOUT_USERS, name, err);
    return image_add_folder(assembly, path, FOLDER_PLAIN, err) < 0
               ? NULL
               : publish_plain(assembly, name, err);
}
