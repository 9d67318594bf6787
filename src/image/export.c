/* A stored image as an OCI layout, for buildah to build on. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "image/manifest.h"
#include "image/pack.h"
#include "image/sources.h"
#include "os/place.h"

#define MEDIA_TYPE "application/vnd.oci.image."
#define NEW_BLOB "blob"

static int create_blob(int layout, Error *err)
{
    int file = openat(layout, NEW_BLOB, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return file < 0 ? fail_errno(err, "make a file for buildah") : file;
}

/* Gives NEW_BLOB its name, and returns its descriptor. */
static json_t *finish_blob(int layout, int file, const char *kind, Digest *digest, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    struct stat info;
    if (digest_of_file(file, digest, err) < 0)
        return NULL;
    if (fstat(file, &info) < 0 ||
        renameat(layout, NEW_BLOB, layout, path_join(&arena, "blobs/sha256", digest->hex)) < 0) {
        fail_errno(err, "name a file for buildah");
        return NULL;
    }
    return check_memory(json_pack("{ss+ ss+ sI}", "mediaType", MEDIA_TYPE, kind, "digest",
                                  "sha256:", digest->hex, "size", (json_int_t)info.st_size),
                        err);
}

/* Takes the document, which is NULL if memory has run out. */
static json_t *add_document(int layout, const char *kind, json_t *document, Error *err)
{
    AUTO_JSON json_t *taken = check_memory(document, err);
    AUTO_CLOSE int file = taken ? create_blob(layout, err) : -1;
    Digest digest;
    if (file < 0)
        return NULL;
    if (json_dumpfd(taken, file, 0) == 0)
        return finish_blob(layout, file, kind, &digest, err);
    fail_errno(err, "write a file for buildah");
    return NULL;
}

static json_t *add_layer(Assembly *assembly, int layout, const char *name, Error *err)
{
    Arena *arena = &assembly->images->arena;
    const char *folder = arena_printf(arena, "%s/" LAYERS_AREA "/%s", assembly->images->path, name);
    PackSource source = {path_join(arena, folder, IMAGE_LAYER_ROOT), .is_layer = true,
                         .owners_from = &(Strings){.items = &folder, .count = 1},
                         .skipped = assembly->images->folder};
    AUTO_CLOSE int file = create_blob(layout, err);
    if (file < 0 || pack_to_file(&source, file, err) < 0)
        return NULL;
    Digest digest;
    AUTO_JSON json_t *descriptor = finish_blob(layout, file, "layer.v1.tar", &digest, err);
    if (descriptor && json_object_set_new(assembly->aliases, digest.hex, json_string(name)) < 0)
        return check_memory(NULL, err);
    return TAKE(descriptor);
}

static json_t *configuration_of(const json_t *record, const json_t *layers)
{
    json_t *ids = json_array();
    json_t *history = json_array();
    for (size_t i = 0; i < json_array_size(layers); i++)
        if (json_array_append(ids, json_object_get(json_array_get(layers, i), "digest")) < 0 ||
            json_array_append_new(history, json_object()) < 0)
            json_decref(TAKE(ids));
    return json_pack("{ss ss s{sO* sO* sO* sO* sO*} s{ss so} so}", "os", "linux", "architecture",
                     json_get_text(record, "architecture") ?: IMAGE_ARCHITECTURE, "config", "Env",
                     json_object_get(record, "env"), "WorkingDir",
                     json_object_get(record, "workdir"), "User", json_object_get(record, "user"),
                     "Entrypoint", json_object_get(record, "entrypoint"), "Cmd",
                     json_object_get(record, "cmd"), "rootfs", "type", "layers", "diff_ids", ids,
                     "history", history);
}

static int add_index(int layout, const json_t *record, json_t *layers, Error *err)
{
    static const char version[] = "{\"imageLayoutVersion\": \"1.0.0\"}";
    json_t *config = add_document(layout, "config.v1+json", configuration_of(record, layers), err);
    if (!config)
        return -1;
    json_t *manifest = add_document(
        layout, "manifest.v1+json",
        json_pack("{si so sO}", "schemaVersion", 2, "config", config, "layers", layers), err);
    if (!manifest)
        return -1;
    AUTO_JSON json_t *index = json_pack("{si s[o]}", "schemaVersion", 2, "manifests", manifest);
    AUTO_FREE char *text = json_dumps(index, 0);
    if (!text || place_write(layout, "index.json", text, strlen(text)) < 0 ||
        place_write(layout, "oci-layout", version, strlen(version)) < 0)
        return fail_errno(err, "write an index for buildah");
    return 0;
}

int image_export(Assembly *assembly, const json_t *record, const char *path, Error *err)
{
    AUTO_CLOSE int layout = open(path, O_FOLDER | O_CLOEXEC);
    if (layout < 0 || tree_make(layout, "blobs/sha256", 0700) < 0)
        return fail_errno_as(err, "state", "write to %s", path);
    if (assembly_add_image(assembly, record, err) < 0)
        return -1;
    assembly->aliases = assembly->aliases ?: json_object();
    AUTO_JSON json_t *layers = json_array();
    vec_each (name, &assembly->layers) {
        json_t *descriptor = add_layer(assembly, layout, *name, err);
        if (!descriptor)
            return -1;
        if (json_array_append_new(layers, descriptor) < 0)
            return fail_memory(err);
    }
    assembly->layers.count = 0;
    return add_index(layout, record, layers, err);
}
