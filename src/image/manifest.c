#include "image/manifest.h"

#include "base/path.h"
#include "image/store.h"

enum {
    MAX_NESTING = 4 /* of indexes */
};

typedef struct {
    const Documents *documents;
    const char *name;
    Manifest *manifest;
    Arena *arena;
} Reading;

void manifest_free(Manifest *manifest)
{
    arena_free(&manifest->arena);
    vec_free(&manifest->layers);
    json_decref(TAKE(manifest->settings));
}

static json_t *load(const Reading *reading, const Blob *blob, Digest *digest, Error *err)
{
    AUTO_BUF Buf text = {0};
    if (reading->documents->read(reading->documents->context, blob->path, &text, err) < 0 ||
        digest_of(buf_text(&text), text.size, digest, err) < 0 ||
        (blob->has_digest && digest_expect(digest, &blob->digest, blob->path, err) < 0) ||
        json_check_cost(buf_text(&text), text.size, err) < 0)
        return NULL;
    return json_parse(buf_text(&text), text.size, blob->path, "bad_image", err);
}

/* Choosing one image of several */

static bool is_for_this_machine(const json_t *entry)
{
    const json_t *platform = json_object_get(entry, "platform");
    return same(json_get_text(platform, "os") ?: "linux", "linux") &&
           same(json_get_text(platform, "architecture") ?: IMAGE_ARCHITECTURE, IMAGE_ARCHITECTURE);
}

/* An entry of either format may have several. NULL past the last. */
static const char *label_at(const json_t *entry, size_t index)
{
    const json_t *annotations = json_object_get(entry, "annotations");
    const char *label = json_get_text(annotations, "io.containerd.image.name")
                            ?: json_get_text(annotations, "org.opencontainers.image.ref.name");
    return label && index == 0 ? label : json_text_at(json_object_get(entry, "RepoTags"), index);
}

/* A label is a whole name, which may have gained a registry in front, or a tag alone. */
static bool has_the_name(const Reading *reading, const json_t *entry)
{
    const char *name = image_full_name(reading->arena, reading->name);
    const char *tail = arena_printf(reading->arena, "/%s", name);
    const char *label;
    for (size_t i = 0; (label = label_at(entry, i)); i++)
        if (same(label, reading->name) || same(label, name) || ends_with(label, tail) ||
            ends_with(name, arena_printf(reading->arena, ":%s", label)))
            return true;
    return false;
}

/* Entries that differ only by the processor's variant are one image, and the first is the plainest.
 */
static const json_t *choose(const Reading *reading, const json_t *entries, Error *err)
{
    const json_t *first = NULL;
    bool is_ambiguous = false;
    AUTO_BUF Buf labels = {0};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        if (!is_for_this_machine(entry))
            continue;
        if (has_the_name(reading, entry))
            return entry;
        buf_printf(&labels, "%s%s", first ? ", " : "", label_at(entry, 0) ?: "one without a name");
        first = first ?: entry;
        is_ambiguous |= json_differ_at(first, entry, "Config") ||
                        (label_at(entry, 0) && json_differ_at(first, entry, "digest"));
    }
    if (!first)
        fail(err, "bad_image", "it has no image for linux/" IMAGE_ARCHITECTURE);
    if (!is_ambiguous)
        return first;
    fail(err, "bad_image", "it has several images: %.600s", buf_text(&labels));
    with_fix(err, "give one of those as the name");
    return NULL;
}

/* The configuration */

static json_t *texts_of(const json_t *list, bool are_variables)
{
    json_t *kept = json_array();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_text_at(list, i);
        bool is_valid = text && (!are_variables || (*text != '=' && strchr(text, '=')));
        if (is_valid && json_array_append_new(kept, json_string(text)) < 0)
            json_decref(TAKE(kept));
    }
    return kept;
}

json_t *manifest_settings(const json_t *configuration, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const json_t *config = json_object_get(configuration, "config");
    const char *workdir = json_get_text(config, "WorkingDir") ?: "";
    if (*workdir)
        workdir = path_clean(&arena, path_join(&arena, "/", workdir));
    AUTO_JSON json_t *settings =
        json_pack("{so ss ss so so ss}", "env", texts_of(json_object_get(config, "Env"), true),
                  "workdir", workdir, "user", json_get_text(config, "User") ?: "", "entrypoint",
                  texts_of(json_object_get(config, "Entrypoint"), false), "cmd",
                  texts_of(json_object_get(config, "Cmd"), false), "architecture",
                  json_get_text(configuration, "architecture") ?: IMAGE_ARCHITECTURE);
    return check_memory(arena.failed ? NULL : TAKE(settings), err);
}

static int read_configuration(const Reading *reading, const Blob *blob, Error *err)
{
    Manifest *manifest = reading->manifest;
    AUTO_JSON json_t *configuration = load(reading, blob, &manifest->id, err);
    if (!configuration)
        return -1;
    const char *system = json_get_text(configuration, "os") ?: "";
    if (*system && !same(system, "linux"))
        return fail(err, "bad_image", "it is an image for %.40s, not for Linux", system);
    const json_t *ids = json_object_get(json_object_get(configuration, "rootfs"), "diff_ids");
    if (json_array_size(ids) != manifest->layers.count)
        return fail(err, "bad_image", "its manifest lists %zu layers, and its configuration %zu",
                    manifest->layers.count, json_array_size(ids));
    for (size_t i = 0; i < manifest->layers.count; i++)
        if (!digest_parse(json_text_at(ids, i), &manifest->layers.items[i].diff_id))
            return fail(err, "bad_image", "its configuration has no SHA-256 for layer %zu", i + 1);
    return (manifest->settings = manifest_settings(configuration, err)) ? 0 : -1;
}

/* The two formats */

typedef int BlobReader(const Reading *reading, const json_t *value, Blob *out, Error *err);

static int read_descriptor(const Reading *reading, const json_t *value, Blob *out, Error *err)
{
    const char *digest = json_get_text(value, "digest");
    if (!digest_parse(digest, &out->digest))
        return fail(err, "bad_image", "\"%.100s\" is not a SHA-256 digest", digest ?: "");
    out->has_digest = true;
    out->path = arena_printf(reading->arena, "blobs/sha256/%s", out->digest.hex);
    return 0;
}

/* Docker names a configuration, and lately a layer, after its digest. */
static int read_docker_path(const Reading *reading, const json_t *value, Blob *out, Error *err)
{
    const char *path = json_string_value(value) ?: "";
    const char *enclosed = arena_printf(reading->arena, "/%s/", path);
    if (strstr(enclosed, "//") || strstr(enclosed, "/../"))
        return fail(err, "bad_image", "\"%.200s\" is not a file of the archive", path);
    out->path = arena_copy(reading->arena, path);
    const char *name = path_name(arena_printf(reading->arena, "/%s", path));
    if (ends_with(name, ".json"))
        name = arena_slice(reading->arena, name, strlen(name) - strlen(".json"));
    out->has_digest = digest_parse_hex(name, &out->digest) || digest_parse(name, &out->digest);
    return 0;
}

static int read_image(const Reading *reading, const json_t *config, const json_t *layers,
                      BlobReader *read_blob, Error *err)
{
    size_t count = json_array_size(layers);
    if (count == 0)
        return fail(err, "bad_image", "it has no layers");
    if (count > IMAGE_MAX_LAYERS)
        return fail(err, "too_large", "it has %zu layers, and at most %d can be stacked", count,
                    IMAGE_MAX_LAYERS);
    for (size_t i = 0; i < count; i++) {
        LayerEntry entry = {0};
        if (read_blob(reading, json_array_get(layers, i), &entry.blob, err) < 0)
            return -1;
        if (!vec_push(&reading->manifest->layers, entry))
            return fail_memory(err);
    }
    Blob blob = {0};
    return read_blob(reading, config, &blob, err) < 0 ? -1
                                                      : read_configuration(reading, &blob, err);
}

static int read_oci(const Reading *reading, Error *err)
{
    Blob blob = {"index.json"};
    for (int depth = 0; depth <= MAX_NESTING; depth++) {
        Digest digest;
        AUTO_JSON json_t *document = load(reading, &blob, &digest, err);
        if (!document)
            return -1;
        const json_t *entries = json_object_get(document, "manifests");
        if (depth > 0 && !entries)
            return read_image(reading, json_object_get(document, "config"),
                              json_object_get(document, "layers"), read_descriptor, err);
        const json_t *entry = choose(reading, entries, err);
        if (!entry || read_descriptor(reading, entry, &blob, err) < 0)
            return -1;
    }
    return fail(err, "bad_image", "its indexes are nested more than %d deep", MAX_NESTING);
}

/* `docker save` writes both. Its index may list platforms that were not saved. */
static int read_either(const Reading *reading, Error *err)
{
    Digest digest;
    AUTO_JSON json_t *saved = load(reading, &(Blob){"manifest.json"}, &digest, err);
    if (!saved)
        return err->errnum == ENOENT ? read_oci(reading, err) : -1;
    if (!json_is_array(saved)) {
        fail(err, "bad_image", "its manifest.json is not what `docker save` writes");
        return with_fix(err, "convert it with: skopeo copy dir:FOLDER oci:NEW");
    }
    const json_t *entry = choose(reading, saved, err);
    return entry ? read_image(reading, json_object_get(entry, "Config"),
                              json_object_get(entry, "Layers"), read_docker_path, err)
                 : -1;
}

int manifest_read(const Documents *documents, const char *name, Manifest *out, Error *err)
{
    *out = (Manifest){0};
    int result = read_either(&(Reading){documents, name, out, &out->arena}, err);
    return out->arena.failed ? fail_memory(err) : result;
}
