/* What comes with an image: its documents, its layers' entries, and Dockerfiles. */
#include "fuzz.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/io.h"
#include "changes/owned.h"
#include "image/dockerfile.h"
#include "image/manifest.h"
#include "image/store.h"
#include "image/unpack.h"
#include "os/subids.h"

TARGET(dockerfile)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings bases = {0};
    Error err;
    dockerfile_bases(buf_text(input), &arena, &bases);
    vec_each (name, &bases)
        INSIST(image_check_name(*name, &err) == 0 && !same(*name, "scratch"));
}

/* Each part is one document. In it, "@" and a digit stand for the digest of that earlier part. */
typedef struct {
    Buf texts[10];
    Digest digests[10];
    size_t count;
} Parts;

static int read_part(void *context, const char *path, Buf *out, Error *err)
{
    const Parts *parts = context;
    INSIST(path[0] != '/' && !starts_with(path, "../") && !strstr(path, "/../"));
    const Buf *last = &parts->texts[parts->count - 1];
    const Buf *found =
        same(path, buf_text(last)[0] == '[' ? "manifest.json" : "index.json") ? last : NULL;
    for (size_t i = 0; i < parts->count; i++)
        found = strstr(path, parts->digests[i].hex) ? &parts->texts[i] : found;
    errno = ENOENT;
    if (!found)
        return fail_errno(err, "open it");
    buf_add(out, buf_text(found), found->size);
    return 0;
}

static void add_part(Parts *parts, Buf part)
{
    Error err;
    Buf *text = &parts->texts[parts->count];
    for (size_t at = 0; at < part.size; at++) {
        if (part.data[at] == '@' && at + 1 < part.size &&
            (size_t)(part.data[at + 1] - '0') < parts->count)
            buf_puts(text, parts->digests[part.data[++at] - '0'].hex);
        else
            buf_putc(text, part.data[at]);
    }
    INSIST(digest_of(buf_text(text), text->size, &parts->digests[parts->count++], &err) == 0);
}

TARGET(image_manifest)
{
    Parts parts = {0};
    Buf rest = *input;
    do {
        AUTO_BUF Buf part = input_part(&rest);
        add_part(&parts, part);
    } while (rest.size > 0 && parts.count < COUNT(parts.texts));
    Error err;
    AUTO_MANIFEST Manifest manifest;
    if (manifest_read(&(Documents){read_part, &parts}, "task:1", &manifest, &err) < 0) {
        check_error(&err);
    } else {
        INSIST(manifest.layers.count > 0 && manifest.layers.count <= IMAGE_MAX_LAYERS);
        check_sendable(manifest.settings);
        Image image;
        json_object_set_new(manifest.settings, "layers", json_array());
        INSIST(image_read(manifest.settings, &manifest.arena, &image, &err) == 0);
    }
    for (size_t i = 0; i < parts.count; i++)
        buf_free(&parts.texts[i]);
}

/* Even if the walls of the code under test fail, a path reaches no further than the scratch folder.
 */
static const char *tame(Arena *arena, const char *path)
{
    const char *climb = strstr(path, "..");
    path += strspn(path, "/");
    return climb && strstr(climb + 2, "..") ? "../outside" : arena_copy(arena, path);
}

/* "f PATH", "d PATH", "c PATH", "p PATH", "l PATH" or "h PATH TARGET". A link leads to "outside".
 */
static void add_line(struct archive *writer, const char *line, Arena *arena)
{
    static const char letters[] = "fdcplh";
    static const mode_t types[] = {S_IFREG, S_IFDIR, S_IFCHR, S_IFIFO, S_IFLNK, S_IFREG};
    const char *letter = *line && line[1] ? strchr(letters, *line) : NULL;
    if (!letter)
        return;
    const char *target = line + 2 + strcspn(line + 2, " ");
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_mode(entry, types[letter - letters] | 06750);
    archive_entry_set_uid(entry, line[1] != ' ');
    archive_entry_copy_pathname(
        entry, tame(arena, arena_slice(arena, line + 2, (size_t)(target - line - 2))));
    if (*line == 'l')
        archive_entry_copy_symlink(entry, "../outside");
    if (*line == 'h')
        archive_entry_copy_hardlink(entry, tame(arena, target + (*target == ' ')));
    archive_write_header(writer, entry);
    archive_entry_free(entry);
}

TARGET(image_layer)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings lines = input_lines(input, &arena);
    AUTO_CLOSE int archive = memfd_create("layer", MFD_CLOEXEC);
    struct archive *writer = archive_write_new();
    archive_write_set_format_gnutar(writer);
    INSIST(archive_write_open_fd(writer, archive) == ARCHIVE_OK);
    vec_each (line, &lines)
        add_line(writer, *line, &arena);
    archive_write_free(writer);

    int folder = scratch_reset();
    INSIST(lseek(archive, 0, SEEK_SET) == 0 && mkdirat(folder, "outside", 0700) == 0);
    Error err;
    Unpacking job = {folder, -1, .limit = {MIB, 100}};
    if (unpack(archive, &job, &err) < 0)
        check_error(&err);
    INSIST(unlinkat(folder, "outside", AT_REMOVEDIR) == 0);
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    for (struct dirent *entry; (entry = next_entry(listing));)
        INSIST(same(entry->d_name, IMAGE_LAYER_ROOT) || same(entry->d_name, IMAGE_LAYER_OWNERS));
}

TARGET(image_owners)
{
    AUTO_VEC Owners owners = {0};
    if (owners_parse(input, &owners))
        vec_each (owner, &owners)
            INSIST(owner->path >= input->data && owner->path <= input->data + input->size);
}

TARGET(subids)
{
    uint32_t first = subids_parse(buf_text(input), "user", 1000);
    INSIST(!first ||
           subid_inside(subid_on_host(IMAGE_ID_COUNT - 1, 0, first), first) == IMAGE_ID_COUNT - 1);
}
