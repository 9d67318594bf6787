/* Reading refs in git's "files" format. */
#include "monitor/history/parts.h"

#include <ctype.h>

#include "base/path.h"

#define MAX_PACKED_SIZE GIB

/* The id that the text starts with. */
bool id_parse(const char *text, size_t size, ObjectId *id)
{
    size_t length = 0;
    while (length < size && length <= ID_MAX && isxdigit((unsigned char)text[length]))
        length++;
    if (length != ID_SHA1 && length != ID_MAX)
        return false;
    memcpy(id->text, text, length);
    id->text[length] = '\0';
    return true;
}

/* Each line is "ID NAME". In a reflog it is "OLD NEW ...", and `name` is given for all. */
static void parse_lines(Arena *arena, const Buf *text, const char *name, Refs *out)
{
    for (const char *line = buf_text(text); *line;) {
        size_t length = strcspn(line, "\n");
        const char *space = memchr(line, ' ', length);
        size_t rest = space ? (size_t)(line + length - space - 1) : 0;
        Ref ref = {name};
        if (space &&
            (name ? id_parse(space + 1, rest, &ref.id) : id_parse(line, length, &ref.id))) {
            ref.name = name ?: arena_slice(arena, space + 1, rest);
            vec_push(out, ref);
        }
        line += length + (line[length] == '\n');
    }
}

void refs_parse_packed(Arena *arena, const Buf *text, Refs *out)
{
    parse_lines(arena, text, NULL, out);
}

static bool add_unit(const History *history, Unit *unit, Arena *arena, Refs *out)
{
    AUTO_VEC SavedFiles files = {0};
    if (unit_files(history, unit, arena, &files) < 0)
        return false;
    vec_each (saved, &files) {
        AUTO_BUF Buf text = {0};
        Ref ref = {saved->path};
        bool is_list = same(saved->path, "packed-refs") || same(saved->path, "logs/refs/stash");
        if (!is_list && !*unit->path && !same(path_name(saved->path), "HEAD"))
            continue;
        if (saved_read(saved, &text) < 0)
            return false;
        if (is_list)
            parse_lines(arena, &text, starts_with(saved->path, "logs/") ? saved->path : NULL, out);
        else if (id_parse(buf_text(&text), text.size, &ref.id))
            vec_push(out, ref);
    }
    return true;
}

bool refs_before(const History *history, Arena *arena, Refs *out)
{
    /* Backwards, so that a loose ref comes before the packed one that it overrides. */
    for (size_t i = history->units.count; i-- > 0;) {
        Unit *unit = &history->units.items[i];
        if (!starts_with(unit->path, "objects") &&
            (starts_with(unit->path, "reftable") || !add_unit(history, unit, arena, out)))
            return false;
    }
    return !out->failed && !arena->failed;
}

static bool resolve_packed(const History *history, const char *name, ObjectId *id)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CONTENT Content packed = {0};
    if (content_load(history->folder, "packed-refs", MAX_PACKED_SIZE, &packed) < 0)
        return false;
    const char *text = buf_text(&packed.data);
    const char *line = strstr(text, arena_printf(&arena, " %s\n", name));
    while (line && line > text && line[-1] != '\n')
        line--;
    return line && id_parse(line, strlen(line), id);
}

const char *ref_target(const History *history, const char *name, Arena *arena)
{
    AUTO_CONTENT Content ref = {0};
    if (content_load(history->folder, name, PATH_MAX, &ref) < 0 ||
        !starts_with(buf_text(&ref.data), "ref: refs/"))
        return NULL;
    const char *target = ref.data.data + strlen("ref: ");
    return strstr(target, "..") ? NULL : arena_slice(arena, target, strcspn(target, "\r\n"));
}

bool ref_resolve(const History *history, const char *name, ObjectId *id)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_CONTENT Content ref = {0};
    name = ref_target(history, name, &arena) ?: name;
    if (content_load(history->folder, name, PATH_MAX, &ref) < 0)
        return resolve_packed(history, name, id);
    return id_parse(buf_text(&ref.data), ref.data.size, id);
}
