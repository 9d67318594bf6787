/* Fetching an image from a registry. skopeo copies it to an OCI layout in the draft. */
#include <fcntl.h>

#include "base/path.h"
#include "base/tree.h"
#include "image/external.h"
#include "image/sources.h"
#include "os/file.h"
#include "policy/network/endpoint.h"

/* Like Docker, we let a registry on this machine speak plain HTTP. */
static bool is_on_loopback(const char *reference)
{
    Endpoint host;
    const char *slash = strchr(reference, '/');
    if (!slash || !endpoint_parse(reference, (size_t)(slash - reference), &host))
        return false;
    /* skopeo would take another spelling of the address, such as 2130706433, for a name. */
    return endpoint_is_loopback(&host) && starts_with(reference, endpoint_text(&host).text);
}

/* skopeo does not download a blob whose file exists, so each that is stored gets an empty one. */
static int add_placeholders(Images *images, const char *layout, Error *err)
{
    const char *path = path_join(&images->arena, layout, "blobs/sha256");
    AUTO_JSON json_t *records = images_list(images, err);
    if (!records)
        return -1;
    AUTO_CLOSE int folder =
        tree_make(AT_FDCWD, path, 0700) < 0 ? -1 : open(path, O_FOLDER | O_CLOEXEC);
    if (folder < 0)
        return fail_errno_as(err, "state", "make %s", path);
    for (size_t i = 0; i < json_array_size(records); i++) {
        const json_t *blobs = json_object_get(json_array_get(records, i), "blobs");
        Digest blob;
        for (size_t at = 0; digest_parse_hex(json_text_at(blobs, at), &blob); at++)
            best_effort(file_make_at(folder, blob.hex, 0600));
    }
    return 0;
}

/* skopeo refuses NAME:TAG@DIGEST, in which the tag is only a remark. */
static const char *without_idle_tag(Arena *arena, const char *reference)
{
    const char *digest = strchr(reference, '@');
    const char *colon = strchr(strrchr(reference, '/') ?: reference, ':');
    return digest && colon && colon < digest
               ? arena_printf(arena, "%.*s%s", (int)(colon - reference), reference, digest)
               : reference;
}

static int fetch(const Assembly *assembly, const char *name, const char *layout, Error *err)
{
    Arena *arena = &assembly->images->arena;
    External skopeo = {.shows_progress = assembly->on_unpack};
    const char *const words[] = {"skopeo", "copy", "--retry-times=3", "--remove-signatures",
                                 "--dest-oci-accept-uncompressed-layers"};
    for (size_t i = 0; i < COUNT(words); i++)
        vec_push(&skopeo.argv, words[i]);
    if (is_on_loopback(name))
        vec_push(&skopeo.argv, "--src-tls-verify=false");
    vec_push(&skopeo.argv, arena_printf(arena, "docker://%s", without_idle_tag(arena, name)));
    vec_push(&skopeo.argv, arena_printf(arena, "oci:%s", path_name(layout)));
    int result = external_run(assembly->images, &skopeo, "pull", err);
    vec_free(&skopeo.argv);
    return result;
}

static json_t *pull(Assembly *assembly, const char *name, bool skips_stored, Error *err)
{
    const char *layout = images_draft_folder(assembly->images, err);
    if (!layout || (skips_stored && add_placeholders(assembly->images, layout, err) < 0) ||
        fetch(assembly, name, layout, err) < 0)
        return NULL;
    assembly->layers.count = 0;
    return image_import_layout(assembly, layout, LAYOUT_FETCHED, name, err);
}

json_t *image_pull(Assembly *assembly, const char *reference, Error *err)
{
    const char *name = image_full_name(&assembly->images->arena, reference);
    if (image_check_name(reference, err) < 0 || image_check_name(name, err) < 0 ||
        external_check("skopeo", err) < 0)
        return NULL;
    AUTO_CLOSE int lock = images_lock_name(assembly->images, name, err);
    if (lock < 0)
        return NULL;
    json_t *record = pull(assembly, name, true, err);
    /* The layer was removed meanwhile, or was stored for other layers below it. */
    return !record && same(err->code, "lacks_blob") ? pull(assembly, name, false, err) : record;
}
