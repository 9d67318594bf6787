#include "changes/owned.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>

#include "base/io.h"
#include "base/path.h"
#include "base/tree.h"
#include "changes/builder.h"
#include "policy/image/image.h"

#define DRAFT IMAGE_LAYER_OWNED "draft"

static bool read_id(const char **text, uint32_t *id)
{
    size_t digits = strspn(*text, "0123456789");
    *id = (uint32_t)strtoul(*text, NULL, 10);
    if (digits == 0 || (*text)[digits] != ' ')
        return false;
    *text += digits + 1;
    return true;
}

static int compare_owners(const void *a, const void *b)
{
    return path_compare(((const Owner *)a)->path, ((const Owner *)b)->path);
}

bool owners_parse(const Buf *list, Owners *out)
{
    const char *end = buf_text(list) + list->size;
    for (const char *at = buf_text(list); at < end; at += strlen(at) + 1) {
        Owner owner;
        if (!read_id(&at, &owner.uid) || !read_id(&at, &owner.gid))
            return false;
        owner.path = at;
        vec_push(out, owner);
    }
    vec_sort(out, compare_owners);
    return !out->failed;
}

static int add_copy(Builder *builder, const Owner *owner, Subids ids, Error *err)
{
    Entry entry = {0};
    if (layer_facts(builder->from, 0, owner->path, &entry.facts) < 0 && !is_missing(errno))
        return fail_errno(err, "inspect %s", owner->path);
    entry.facts.uid = subid_on_host(owner->uid, geteuid(), ids.uid);
    entry.facts.gid = subid_on_host(owner->gid, getegid(), ids.gid);
    return entry.facts.mode ? builder_add(builder, owner->path, &entry, err) : 0;
}

static int build(int layer, const Owners *owners, Subids ids, Error *err)
{
    Layers from = {{layer}, 1, IMAGE_LAYER_ROOT};
    AUTO_BUILDER Builder builder = {&from, layer, DRAFT, .copies = true};
    if (add_copy(&builder, &(Owner){""}, ids, err) < 0)
        return -1;
    const char *last = "";
    vec_each (owner, owners) {
        if (same(owner->path, last) || same(owner->path, "."))
            continue;
        for (const char *parent; (parent = builder_next_parent(&builder, owner->path));)
            if (add_copy(&builder, &(Owner){parent}, ids, err) < 0)
                return -1;
        if (add_copy(&builder, owner, ids, err) < 0)
            return -1;
        last = owner->path;
    }
    return builder_finish(&builder, err);
}

int owned_layer_make(int layer, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_BUF Buf list = {0};
    AUTO_VEC Owners owners = {0};
    Subids ids;
    if (!subids_find(&ids))
        return fail(err, "subids", "your subordinate ids are gone");
    const char *name = image_owned_name(&arena, ids);
    /* Many sandboxes may start at once. One makes it, and the others wait here. */
    AUTO_CLOSE int lock = open_beneath(layer, IMAGE_LAYER_OWNERS, O_RDONLY);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return fail_errno(err, "open a layer's list of owners");
    if (faccessat(layer, name, F_OK, 0) == 0)
        return 0;
    if (read_all(lock, &list, GIB) < 0 || tree_remove(layer, DRAFT) < 0)
        return fail_errno(err, "read a layer's list of owners");
    if (!owners_parse(&list, &owners))
        return fail(err, "damaged", "a layer's list of owners is damaged");
    if (build(layer, &owners, ids, err) < 0)
        return -1;
    if (syncfs(lock) < 0 || renameat(layer, DRAFT, layer, name) < 0)
        return fail_errno(err, "store the copies");
    return 0;
}
