/* What the file tools and skills read: all of it comes from a sandbox or from a model. */
#include "fuzz.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/bom.h"
#include "base/io.h"
#include "base/redact.h"
#include "base/text.h"
#include "base/tree.h"
#include "helper/builtin/transfer.h"
#include "tools/context/front_matter.h"
#include "tools/files/hits.h"
#include "tools/files/image.h"
#include "tools/files/replace.h"
#include "wire/bundle.h"

TARGET(skill)
{
    Error err;
    AUTO_JSON json_t *skill = skill_file_parse(input->data, input->size, "SKILL.md", &err);
    if (!skill) {
        check_error(&err);
        return;
    }
    check_sendable(skill);
    INSIST(*json_get_text(skill, "description") && json_get_text(skill, "body"));
    const char *name = json_get_text(skill, "name");
    if (name && skill_check_name(name, &err) == 0)
        INSIST(*name && *name != '.' && !strchr(name, '/') && strlen(name) <= SKILL_MAX_NAME);
}

/* Counts the entries beneath a folder, each of which must be of a harmless kind. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the input is long
static size_t count_plain_entries(int parent, const char *name)
{
    INSIST(fchmodat(parent, name, 0700, 0) == 0);
    AUTO_DIR DIR *listing = open_listing(parent, name);
    size_t count = 0;
    for (const struct dirent *entry; (entry = next_entry(listing)); count++) {
        struct stat info;
        INSIST(fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0);
        INSIST(S_ISREG(info.st_mode) || S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode));
        INSIST(!(info.st_mode & (S_ISUID | S_ISGID)));
        if (S_ISDIR(info.st_mode))
            count += count_plain_entries(dirfd(listing), entry->d_name);
    }
    return count;
}

/*
 * Whole entries are mostly padding, so the input has short ones: two bytes of mode, the size of a
 * link's text, the size of what follows the entry, and four bytes of name.
 */
static void expand_entries(const Buf *input, Buf *stream)
{
    enum {
        SHORT_ENTRY = 8
    };
    for (size_t at = 0; at + SHORT_ENTRY <= input->size;) {
        const uint8_t *bytes = (const uint8_t *)input->data + at;
        char name[NAME_MAX + 1] = "";
        BundleHead entry = {bytes[0] << 8 | bytes[1], bytes[4] == 0xff ? sizeof name : 5, bytes[2]};
        memcpy(name, bytes + 4, 4);
        if (bytes[4] == 0xff)
            memset(name, 'x', sizeof name);
        at += SHORT_ENTRY;
        size_t more = MIN(bytes[3], input->size - at);
        buf_add(stream, &entry, sizeof entry);
        buf_add(stream, name, entry.name_size);
        buf_add(stream, input->data + at, more);
        at += more;
    }
}

TARGET(transfer)
{
    AUTO_BUF Buf stream = {0};
    expand_entries(input, &stream);
    if (stream.size > 64 * KIB)
        return;
    int top = scratch_reset();
    INSIST(tree_make(top, "in/beside", 0700) == 0);
    AUTO_CLOSE int folder = openat(top, "in", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int peer = -1;
    AUTO_CLOSE int socket = input_socket(&stream, &peer);
    AUTO_TRANSFER Transfer transfer = {socket};
    transfer_receive(&transfer, folder, "copy");
    count_plain_entries(top, "in");
    INSIST(tree_remove(folder, "copy") == 0 && count_plain_entries(top, ".") == 2);
}

static bool holds_only(const char *text, const char *characters)
{
    return !text[strspn(text, characters)];
}

/* A pattern, and then a path on each line. Where fnmatch knows the syntax, it must agree. */
TARGET(glob)
{
    AUTO_PATTERN Pattern pattern = {0};
    AUTO_VEC Strings lines = input_lines(input, &pattern.arena);
    const char *text = lines.items[0];
    if (!text || pattern_compile(&pattern, text) < 0)
        return;
    INSIST(pattern.parts.count <= PATTERN_MAX_PARTS);
    for (size_t i = 1; i < lines.count; i++) {
        const char *path = lines.items[i];
        bool matches = pattern_matches_path(&pattern, path);
        if (holds_only(text, "abc*?") && !same(text, "**") && holds_only(path, "abc") && *path &&
            strlen(path) <= NAME_MAX)
            INSIST(matches == (fnmatch(text, path, 0) == 0));
    }
}

static void check_encodings(const Buf *input)
{
    const ByteOrderMark *mark = bom_find(input->data, input->size);
    INSIST(!mark || mark->size <= input->size);
    AUTO_BUF Buf clean = {0};
    text_add_clean(&clean, input->data, input->size);
    INSIST(utf8_is_valid(buf_text(&clean), clean.size));

    AUTO_JSON json_t *exact = json_exact(input->data);
    AUTO_BUF Buf restored = {0};
    INSIST(json_add_exact(&restored, exact) && same(buf_text(&restored), input->data));
}

static void check_edit(const Buf *input)
{
    Error err;
    Buf rest = *input;
    AUTO_BUF Buf old = input_part(&rest);
    AUTO_BUF Buf new = input_part(&rest);
    AUTO_BUF Buf out = {0};
    Replacement edit = {buf_text(&old), buf_text(&new), input->size % 2, .most_size = 8 * KIB};
    if (!*edit.old)
        return;
    if (replace_text(&out, &rest, &edit, &err) < 0)
        check_error(&err);
    else
        INSIST(edit.count > 0 && (edit.all || edit.count == 1) && out.size <= edit.most_size);
}

/* A file's content: as text in any encoding, as an image, and as OLD, NEW and the text to edit. */
TARGET(content)
{
    Error err;
    check_encodings(input);
    check_edit(input);
    AUTO_JSON json_t *reply = reply_new(&(Buf){0}, json_object());
    if (image_attach(reply, NULL, input, &err) < 0)
        check_error(&err);
    check_sendable(reply);
    AUTO_FREE char *secret = strdup(input->data);
    redact(secret);
    INSIST(strlen(secret) <= strlen(input->data));
}

static json_t *read_hits(const Buf *input, HitsForm form, size_t step)
{
    CLEANUP(hits_free)
    Hits hits = {.form = form, .limit = 5, .context = 1, .prefix = "top/", .found = json_array()};
    for (size_t at = 0; at < input->size; at += step)
        if (!hits_take(&hits, input->data + at, MIN(step, input->size - at)))
            break;
    INSIST(hits.count <= hits.limit);
    return json_incref(hits.found);
}

/* What grep prints. It does not matter how that is cut. */
TARGET(grep)
{
    for (HitsForm form = HITS_LINES; form <= HITS_COUNTS; form++) {
        AUTO_JSON json_t *at_once = read_hits(input, form, input->size);
        AUTO_JSON json_t *in_pieces = read_hits(input, form, 1 + input->size % 13);
        check_sendable(at_once);
        INSIST(json_equal(at_once, in_pieces));
    }
}
