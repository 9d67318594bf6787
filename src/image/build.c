/*
 * Building a Dockerfile with buildah. Its storage lies in the draft and goes with it, so the images
 * of the FROM lines are kept in our store, and lent to it as OCI layouts.
 */
#include <fcntl.h>
#include <seccomp.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "image/dockerfile.h"
#include "image/external.h"
#include "image/sources.h"
#include "os/place.h"
#include "os/subids.h"

#define APT_SETTINGS "etc/apt/apt.conf.d"

/* With one id there is no other to change to, so these succeed and do nothing, as in a sandbox. */
static int fake_other_ids(Error *err)
{
    static const int calls[] = {
        SCMP_SYS(chown),    SCMP_SYS(fchown),    SCMP_SYS(fchownat),  SCMP_SYS(lchown),
        SCMP_SYS(setuid),   SCMP_SYS(setreuid),  SCMP_SYS(setresuid), SCMP_SYS(setgid),
        SCMP_SYS(setregid), SCMP_SYS(setresgid), SCMP_SYS(setgroups),
    };
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result =
        filter ? seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ALLOW) : -ENOMEM;
    /* A call that the architecture lacks has a negative number. */
    for (size_t i = 0; i < COUNT(calls) && result == 0; i++)
        result = calls[i] < 0 ? 0 : seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), calls[i], 0);
    errno = -(result ?: seccomp_load(filter));
    return errno ? fail_errno(err, "load a system call filter for buildah") : 0;
}

/* The assembly holds the layers of the base images. With none, we cannot tell. */
static bool may_have_apt(const Assembly *assembly)
{
    vec_each (layer, &assembly->locks)
        if (faccessat(*layer, IMAGE_LAYER_ROOT "/" APT_SETTINGS, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
            return true;
    return assembly->locks.count == 0;
}

/* apt checks that it has become the user _apt, so it is told to stay root. */
static int add_single_id(const Assembly *assembly, External *buildah, Error *err)
{
    static const char settings[] = "APT::Sandbox::User \"root\";\n";
    buildah->prepare = fake_other_ids;
    if (!may_have_apt(assembly))
        return 0;
    const char *path = images_draft_path(assembly->images, err);
    if (!path)
        return -1;
    if (place_write(AT_FDCWD, path, settings, strlen(settings)) < 0)
        return fail_errno_as(err, "state", "write %s", path);
    vec_push(&buildah->argv, arena_printf(&assembly->images->arena,
                                          "--volume=%s:/" APT_SETTINGS "/00hutch-build:ro", path));
    return 0;
}

static json_t *find_or_pull(const Assembly *assembly, const char *name, Error *err)
{
    json_t *record = image_find(assembly->images->state, name, err);
    if (record || !same(err->code, "no_image"))
        return record;
    AUTO_ASSEMBLY Assembly own = {assembly->images, assembly->limit,
                                  .on_unpack = assembly->on_unpack};
    return image_pull(&own, name, err);
}

static int add_bases(Assembly *assembly, const char *dockerfile, External *buildah, Error *err)
{
    Arena *arena = &assembly->images->arena;
    AUTO_BUF Buf saved = {0};
    AUTO_BUF Buf text = {0};
    if (read_file_at(AT_FDCWD, dockerfile, &saved, MIB) < 0)
        return fail_errno_as(err, "build", "read %s", dockerfile);
    text_add_decoded(&text, buf_text(&saved), saved.size);
    AUTO_VEC Strings bases = {0};
    dockerfile_bases(buf_text(&text), arena, &bases);
    if (text.failed || bases.failed)
        return fail_memory(err);
    vec_each (name, &bases) {
        AUTO_JSON json_t *record = find_or_pull(assembly, *name, err);
        const char *layout = record ? images_draft_folder(assembly->images, err) : NULL;
        if (!layout || image_export(assembly, record, layout, err) < 0)
            return with_context(err, "FROM %s", *name);
        vec_push(&buildah->argv, arena_printf(arena, "--build-context=%s=container-image://oci:%s",
                                              *name, path_name(layout)));
    }
    return 0;
}

static const char *find_dockerfile(Arena *arena, const Build *build)
{
    const char *other = path_join(arena, build->folder, "Containerfile");
    const char *usual = path_join(arena, build->folder, "Dockerfile");
    return build->file ?: access(usual, F_OK) < 0 && access(other, F_OK) == 0 ? other : usual;
}

static const char *absolute(Arena *arena, const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    return path_join(arena, here ?: ".", path);
}

static int compose(Assembly *assembly, const Build *build, const char *layout, External *buildah,
                   Error *err)
{
    Arena *arena = &assembly->images->arena;
    const char *storage = images_draft_folder(assembly->images, err);
    const char *dockerfile = absolute(arena, find_dockerfile(arena, build));
    if (!storage)
        return -1;
    const char *const words[] = {
        "buildah",
        "--log-level=error",
        arena_printf(arena, "--root=%s/root", storage),
        arena_printf(arena, "--runroot=%s/run", storage),
        "--storage-driver=overlay",
        "build",
        arena_printf(arena, "--isolation=%s", getenv("BUILDAH_ISOLATION") ?: "chroot"),
        arena_printf(arena, "--file=%s", dockerfile),
        arena_printf(arena, "--tag=oci:%s", path_name(layout))};
    for (size_t i = 0; i < COUNT(words); i++)
        vec_push(&buildah->argv, words[i]);
    vec_each (argument, &build->arguments)
        vec_push(&buildah->argv, arena_printf(arena, "--build-arg=%s", *argument));
    Subids ids;
    if (add_bases(assembly, dockerfile, buildah, err) < 0 ||
        (!subids_find(&ids) && add_single_id(assembly, buildah, err) < 0))
        return -1;
    vec_push(&buildah->argv, absolute(arena, build->folder));
    return 0;
}

json_t *image_build(Assembly *assembly, const Build *build, const char *name, Error *err)
{
    if (external_check("buildah", err) < 0)
        return NULL;
    const char *layout = images_draft_folder(assembly->images, err);
    External buildah = {.shows_work = true};
    bool is_built = layout && compose(assembly, build, layout, &buildah, err) == 0 &&
                    external_run(assembly->images, &buildah, "build", err) == 0;
    vec_free(&buildah.argv);
    return is_built ? image_import_layout(assembly, layout, LAYOUT_FETCHED, name, err) : NULL;
}
