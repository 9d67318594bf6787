/* Git's files, which a sandbox may have written. */
#include "fuzz.h"

#include "policy/git/index.h"
#include "policy/git/syntax.h"

static void write_all_settings(Buf *out, const Settings *settings)
{
    vec_each (setting, settings)
        setting_write(out, setting);
}

/* The copy that a sandbox sees must parse, and have nothing left to take out. */
static void check_scrubbed(Arena *arena, const char *text, const Settings *settings)
{
    AUTO_BUF Buf once = {0};
    AUTO_BUF Buf twice = {0};
    AUTO_VEC Settings left = {0};
    if (!settings_scrub(arena, text, settings, &once))
        return;
    INSIST(settings_parse(arena, buf_text(&once), &left) && left.count <= settings->count);
    INSIST(!settings_scrub(arena, buf_text(&once), &left, &twice) || buf_equal(&once, &twice));
}

TARGET(git_config)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Settings first = {0};
    AUTO_VEC Settings second = {0};
    AUTO_BUF Buf once = {0};
    AUTO_BUF Buf twice = {0};
    settings_parse(&arena, input->data, &first);
    write_all_settings(&once, &first);
    INSIST(settings_parse(&arena, buf_text(&once), &second) && first.count == second.count);
    write_all_settings(&twice, &second);
    INSIST(buf_equal(&once, &twice));
    check_scrubbed(&arena, input->data, &first);
    vec_each (setting, &first)
        if (setting->subsection && setting->value)
            pattern_matches(setting->subsection, setting->value, input->size % 2);
}

TARGET(git_index)
{
    enum {
        LIMIT = 3
    };
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings found = {0};
    AUTO_VEC Strings all = {0};
    uint64_t hash = index_hash(input);
    if (!index_list_gitlinks(&arena, input, LIMIT, &found)) {
        INSIST(found.count == 0);
        return;
    }
    INSIST(hash && found.count <= LIMIT && index_list_gitlinks(&arena, input, SIZE_MAX, &all));
    vec_each (path, &found)
        INSIST(strlen(*path) < input->size);
}
