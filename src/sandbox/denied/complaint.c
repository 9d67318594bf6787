#include "sandbox/denied/complaint.h"

#include <ctype.h>

enum {
    MAX_LINE = 2048,
    /* Cargo puts the path this many lines above the cause, and Python the call that failed. */
    LINES_OF_CONTEXT = 3,
};

#define PHRASES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* In lower case. The first that a line has decides. */
static const struct {
    ComplaintKind kind;
    const char *const *phrases;
} known[] = {
    {COMPLAINT_NESTING,
     PHRASES("no usable sandbox", "suid sandbox helper", "setuid sandbox is not running",
             "as root without --no-sandbox", "failed to move to new namespace",
             "unshare failed: operation not permitted", "creating new namespace failed",
             "no permissions to create new namespace", "no permissions to creating new namespace",
             "no permissions to create a new namespace", "cannot create a user namespace",
             "cannot clone: operation not permitted", "cancreateusernamespace()",
             "unshare(clone_newuser)")},
    {COMPLAINT_BAD_CALL, PHRASES("bad system call", "sigsys")},
    {COMPLAINT_NO_SPACE, PHRASES("no space left on device", "enospc", "disk is full")},
    {COMPLAINT_OPEN_FILES, PHRASES("too many open files")},
    {COMPLAINT_FILE_SIZE, PHRASES("file too large")},
    {COMPLAINT_UNKNOWN_HOST,
     PHRASES("could not resolve host: ", "could not resolve hostname ", "getaddrinfo eai_again ",
             "getaddrinfo enotfound ", "dial tcp: lookup ", "unable to resolve host address ",
             "failed to resolve '", "unknownhostexception: ")},
    {COMPLAINT_CLOSED_PORT, PHRASES("connection refused", "econnrefused")},
    {COMPLAINT_UNREACHABLE,
     PHRASES("network is unreachable", "enetunreach", "failed to connect to ")},
    {COMPLAINT_READ_ONLY, PHRASES("read-only file system", "erofs:")},
    {COMPLAINT_FORBIDDEN, PHRASES("permission denied", "operation not permitted")},
    {COMPLAINT_IN_THE_WAY, PHRASES("file exists", "file already exists", "not a directory")},
    {COMPLAINT_NO_MODULE, PHRASES("cannot find module", "cannot find package")},
    {COMPLAINT_MISSING,
     PHRASES("no such file", "nosuchfile", "enoent", "directory nonexistent", "cannot open",
             "can't open", "could not open", "unable to open", "cannot read", "can't read",
             "could not read", "can't cd to", "could not resolve \"", "file not found",
             "filenotfound", "does not exist", ": not found", "' not found",
             "unable to access jarfile", "no rule to make target")},
};

static const char *const *const making_folder =
    PHRASES("mkdir", "create directory", "create dir ", "makedirs");
static const char *const *const writing =
    PHRASES("not create", "n't create", "to create", "cannot touch", "for writing", "not write",
            "to write", "cannot move", "cannot remove", "directory nonexistent", "output file");
static const char *const *const python_writing =
    PHRASES("'w'", "\"w\"", "'wb'", "\"wb\"", "'a')", "\"a\")", ".write_", ".to_csv(", ".save");

/* Where the first of the phrases that the text has begins; `length` becomes its length. */
static const char *find_any(const char *text, const char *const *phrases, size_t *length)
{
    for (; *phrases; phrases++) {
        const char *found = strstr(text, *phrases);
        if (found) {
            *length = strlen(*phrases);
            return found;
        }
    }
    return NULL;
}

static bool has_any(const char *text, const char *const *phrases)
{
    return find_any(text, phrases, &(size_t){0});
}

typedef struct {
    const char *text;
    const char *lower;
} Line;

static Line clean_line(Arena *arena, const char *at, size_t size)
{
    size = MIN(size, MAX_LINE);
    char *text = arena_alloc(arena, 2 * (size + 1));
    if (!text)
        return (Line){"", ""};
    char *lower = text + size + 1;
    size_t length = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)at[i];
        if (byte == '\033' && i + 1 < size && at[i + 1] == '[') {
            for (i += 2; i < size && at[i] < '@';)
                i++;
            continue;
        }
        text[length] = (char)(byte < ' ' || byte == 0x7f ? ' ' : byte);
        lower[length] = (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : text[length]);
        length++;
    }
    return (Line){text, lower};
}

/* If a quotation starts here: where its content starts and ends. */
static bool find_quoted(const char *at, const char **start, const char **end)
{
    static const char *const quotes[][2] = {
        {"'", "'"}, {"\"", "\""}, {"`", "`"}, {"`", "'"}, {"\u2018", "\u2019"},
    };
    for (size_t i = 0; i < COUNT(quotes); i++) {
        if (!starts_with(at, quotes[i][0]))
            continue;
        *start = at + strlen(quotes[i][0]);
        if ((*end = strstr(*start, quotes[i][1])))
            return true;
    }
    return false;
}

/* A path that runs up to the cause, as in "cat: /a b: No such file", may have spaces. */
static const char *end_of_word(const char *at, const char *cause)
{
    const char *end = at + strcspn(at, " ");
    bool is_path = *at == '/' || starts_with(at, "../");
    const char *colon = strstr(at, ": ") ?: strstr(at, " (");
    if (is_path && colon && colon + 2 == cause && !memmem(at, (size_t)(colon - at), " /", 2))
        return colon;
    while (end > at + 1 &&
           (strchr(":,;)]", end[-1]) || (end[-1] == '.' && isalnum((unsigned char)end[-2]))))
        end--;
    return end;
}

/* What may be a path: a quotation, a word with a slash, and the word before the cause. */
static void find_paths(Arena *arena, const char *line, const char *cause, Complaint *out)
{
    for (const char *at = line + strspn(line, " (["); *at && out->path_count < COUNT(out->paths);
         at += strspn(at, " ([")) {
        const char *start = at;
        const char *end;
        bool is_quoted = find_quoted(at, &start, &end);
        if (!is_quoted)
            end = end_of_word(start = at, cause);
        const char *word = arena_slice(arena, start, (size_t)(end - start));
        if (starts_with(word, "file:///") || starts_with(word, "unix:///"))
            word += strlen("file://");
        if (*word && !strstr(word, "://") &&
            (is_quoted || strchr(word, '/') || (cause && end + 2 == cause)))
            out->paths[out->path_count++] = word;
        at = end + strcspn(end, " ");
    }
}

static PathNeed need_of(const Complaint *complaint, const Line *line, size_t lines_above)
{
    if (has_any(line->lower, making_folder) || complaint->kind == COMPLAINT_IN_THE_WAY)
        return NEED_FOLDER;
    if (has_any(line->lower, writing) || complaint->kind == COMPLAINT_READ_ONLY)
        return NEED_WRITE;
    for (const Line *above = line - lines_above; above < line; above++)
        if (strstr(line->text, "[Errno ") && has_any(above->lower, python_writing))
            return NEED_WRITE;
    return NEED_READ;
}

static bool read_complaint(Arena *arena, const Line *line, size_t lines_above, Complaint *out)
{
    for (size_t i = 0; i < COUNT(known); i++) {
        size_t length;
        const char *found = find_any(line->lower, known[i].phrases, &length);
        if (!found)
            continue;
        const char *cause = line->text + (found - line->lower);
        *out = (Complaint){known[i].kind, .line = line->text, .after = cause + length};
        find_paths(arena, line->text, cause, out);
        for (; !out->path_count && lines_above > 0 && strstr(out->line, "(os error ");
             lines_above--)
            find_paths(arena, (--line)->text, NULL, out);
        out->need = need_of(out, line, lines_above);
        return true;
    }
    return false;
}

void complaints_find(Arena *arena, const char *text, size_t size, Complaints *out)
{
    AUTO_VEC VEC(Line) lines = {0};
    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *end = memchr(text + at, '\n', size - at);
        length = end ? (size_t)(end - text) - at : size - at;
        vec_push(&lines, clean_line(arena, text + at, length));
    }
    for (size_t i = lines.count; i-- > 0 && out->count < MAX_COMPLAINTS;) {
        Complaint complaint;
        if (read_complaint(arena, &lines.items[i], MIN(i, LINES_OF_CONTEXT), &complaint))
            vec_push(out, complaint);
    }
}
