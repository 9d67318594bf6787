#include "workspace/review/applied.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/io.h"
#include "base/path.h"

#define LIST "last-applied"

enum {
    MAX_NOTED = 2000,
    MAX_SIZE = 1024 * 1024,
};

static const Time MINUTE = (Time)60 * 1000 * 1000 * 1000;

static void add_line(Buf *out, const char *path, int file)
{
    uint64_t hash = file < 0 ? 0 : content_hash(file, S_IFREG);
    if (hash)
        buf_printf(out, "\n%016" PRIx64 " %s\n", hash, path_name(path));
}

void applied_note(const char *state, const Changes *changes)
{
    AUTO_BUF Buf lines = {0};
    size_t count = 0;
    vec_each (change, &changes->list) {
        if (!change->chosen || !(change->held || changes->stack.only_held) ||
            !S_ISREG(change->after.mode) || change->after.size > MAX_SIZE || count++ >= MAX_NOTED)
            continue;
        AUTO_CLOSE int file = change_open_after(changes, change);
        add_line(&lines, change->path, file);
    }
    AUTO_CLOSE int folder = lines.size ? open(state, O_FOLDER | O_CLOEXEC) : -1;
    if (folder >= 0)
        best_effort(replace_file(folder, LIST, &lines, false));
}

bool applied_lately(const char *state, const char *path, int file)
{
    AUTO_BUF Buf lines = {0};
    AUTO_BUF Buf line = {0};
    AUTO_CLOSE int folder = open(state, O_FOLDER | O_CLOEXEC);
    Facts list;
    if (folder < 0 || facts_at(folder, LIST, &list) < 0 || list.modified < time_now() - MINUTE ||
        read_file_at(folder, LIST, &lines, MIB) < 0)
        return false;
    add_line(&line, path, file);
    return line.size > 0 && strstr(buf_text(&lines), line.data);
}
