/* The grep tool's search, where there is neither ripgrep nor GNU grep, as in many images. */
#include <ctype.h>
#include <fcntl.h>
#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/arena.h"
#include "base/io.h"
#include "base/path.h"
#include "base/vec.h"
#include "helper/builtin/tools.h"

enum {
    MOST_DEPTH = 128,
    MOST_CONTEXT = 64,
    /* As grep does, we judge by a file's start whether it is binary. */
    SNIFFED_BYTES = 32 * KIB,
    EXIT_TROUBLE = 2,
};

typedef struct {
    regex_t pattern;
    char form; /* the option: n, l or c */
    size_t context;
    Buf out;
    bool has_match;
} Search;

/* One file's lines. The last few are kept, since a match prints those before it. */
typedef struct {
    const char *path;
    struct {
        char *text;
        size_t capacity;
    } ring[MOST_CONTEXT + 1];
    size_t number;
    size_t printed; /* the number of the last line that was */
    size_t last_match;
    size_t matches;
} Lines;

static void lines_free(Lines *lines)
{
    for (size_t i = 0; i < COUNT(lines->ring); i++)
        free(lines->ring[i].text);
}

static void flush(Search *search)
{
    if (write_all(STDOUT_FILENO, buf_text(&search->out), search->out.size) < 0)
        _exit(EXIT_TROUBLE);
    buf_resize(&search->out, 0);
}

static char *read_line(Lines *lines, FILE *file)
{
    __auto_type slot = &lines->ring[++lines->number % COUNT(lines->ring)];
    if (getline(&slot->text, &slot->capacity, file) < 0)
        return NULL;
    slot->text[strcspn(slot->text, "\n")] = '\0';
    return slot->text;
}

static void print_up_to_here(Search *search, Lines *lines, bool is_match)
{
    size_t first = lines->number - MIN(search->context, lines->number - lines->printed - 1);
    for (size_t number = first; number <= lines->number; number++)
        buf_printf(&search->out, "%s%c%zu%c%s\n", lines->path, '\0', number,
                   is_match && number == lines->number ? ':' : '-',
                   lines->ring[number % COUNT(lines->ring)].text);
    lines->printed = lines->number;
    if (search->out.size > 16 * KIB)
        flush(search);
}

static void search_lines(Search *search, const char *path, FILE *file)
{
    CLEANUP(lines_free) Lines lines = {path};
    for (const char *line; (line = read_line(&lines, file));) {
        bool is_match = regexec(&search->pattern, line, 0, NULL, 0) == 0;
        lines.matches += is_match;
        lines.last_match = is_match ? lines.number : lines.last_match;
        if (search->form == 'l' && is_match)
            break;
        if (search->form == 'n' && lines.matches &&
            lines.number - lines.last_match <= search->context)
            print_up_to_here(search, &lines, is_match);
    }
    if (lines.matches && search->form != 'n')
        buf_printf(&search->out, "%s%c", path, '\0');
    if (lines.matches && search->form == 'c')
        buf_printf(&search->out, "%zu\n", lines.matches);
    search->has_match |= lines.matches > 0;
    flush(search);
}

static bool search_file(Search *search, const char *path)
{
    static char start[SNIFFED_BYTES];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : pread(fd, start, sizeof start, 0);
    FILE *file = size > 0 && !memchr(start, '\0', (size_t)size) ? fdopen(take_fd(&fd), "r") : NULL;
    if (file) {
        search_lines(search, path, file);
        fclose(file);
    }
    return size >= 0;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* NOLINTNEXTLINE(misc-no-recursion): MOST_DEPTH */
static void search_folder(Search *search, const char *folder, size_t depth)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings paths = {0};
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, folder);
    for (const struct dirent *entry; listing && (entry = next_entry(listing));)
        if (!same(entry->d_name, ".git"))
            vec_push(&paths, path_join(&arena, folder, entry->d_name));
    vec_sort(&paths, compare_names);
    vec_each (path, &paths) {
        struct stat info;
        /* The files of /proc and /sys have no size, and some of them no end. */
        if (lstat(*path, &info) == 0 && S_ISREG(info.st_mode) && info.st_size > 0)
            search_file(search, *path);
        else if (lstat(*path, &info) == 0 && S_ISDIR(info.st_mode) && depth < MOST_DEPTH)
            search_folder(search, *path, depth + 1);
    }
}

/* Perl's escapes, which models use. regcomp knows only some, and none between brackets. */
static const struct {
    char letter;
    const char *members;
} escapes[] = {{'d', "0-9"}, {'w', "[:alnum:]_"}, {'s', "[:space:]"}, {'t', "\t"}, {'r', "\r"}};

static const char *members_of(char letter)
{
    for (size_t i = 0; i < COUNT(escapes); i++)
        if (escapes[i].letter == letter)
            return escapes[i].members;
    return NULL;
}

/* From a "[" to its "]", which it returns. There POSIX quotes a character as [.c.] alone. */
static const char *translate_brackets(Buf *out, const char *at)
{
    buf_putc(out, *at++);
    if (*at == '^')
        buf_putc(out, *at++);
    for (const char *first = at; *at && (*at != ']' || at == first); at++) {
        const char *end = starts_with(at, "[:") ? strstr(at, ":]") : NULL;
        if (end) {
            buf_printf(out, "%.*s]", (int)(end + 1 - at), at);
            at = end + 1;
        } else if (*at != '\\' || !at[1]) {
            buf_putc(out, *at);
        } else if (members_of(*++at)) {
            buf_puts(out, members_of(*at));
        } else {
            /* No class has such a name, so an unknown escape is refused and not misread. */
            buf_printf(out, isalnum((unsigned char)*at) ? "[:%c:]" : "[.%c.]", *at);
        }
    }
    if (!*at)
        return at - 1;
    buf_putc(out, *at);
    return at;
}

static void translate(Buf *out, const char *pattern, bool is_literal)
{
    for (const char *at = pattern; *at; at++) {
        if (is_literal) {
            buf_printf(out, "%s%c", strchr("\\.[]()*+?{}|^$", *at) ? "\\" : "", *at);
        } else if (*at == '[') {
            at = translate_brackets(out, at);
        } else if (*at == '\\' && at[1]) {
            if (members_of(*++at))
                buf_printf(out, "[%s]", members_of(*at));
            else
                buf_printf(out, *at == 'D' ? "[^0-9]" : "\\%c", *at);
        } else {
            buf_putc(out, *at);
            /* Neither a group that captures nothing nor a lazy repeat changes which lines match. */
            if (starts_with(at, "(?:"))
                at += 2;
            else if (strchr("*+?}", *at) && at[1] == '?')
                at++;
        }
    }
}

/* Returns the path, or NULL after a complaint. */
static const char *read_arguments(Search *search, const char *const *argv)
{
    int flags = REG_EXTENDED | REG_NOSUB;
    bool is_literal = false;
    for (; *argv && !same(*argv, "-e"); argv++) {
        if (same(*argv, "-n") || same(*argv, "-l") || same(*argv, "-c"))
            search->form = (*argv)[1];
        if (starts_with(*argv, "-C"))
            search->context = MIN(strtoul(*argv + 2, NULL, 10), MOST_CONTEXT);
        flags |= same(*argv, "-i") ? REG_ICASE : 0;
        is_literal |= same(*argv, "-F");
    }
    if (!argv[0] || !argv[1] || !argv[2])
        return NULL;
    AUTO_BUF Buf pattern = {0};
    size_t prefix = !is_literal && starts_with(argv[1], "(?i)") ? strlen("(?i)") : 0;
    flags |= prefix ? REG_ICASE : 0;
    translate(&pattern, argv[1] + prefix, is_literal);
    int problem = regcomp(&search->pattern, buf_text(&pattern), flags);
    if (!problem)
        return argv[3];
    char complaint[256];
    regerror(problem, &search->pattern, complaint, sizeof complaint);
    dprintf(STDERR_FILENO, "grep: %s\n", complaint);
    return NULL;
}

int builtin_grep(const char *const *argv)
{
    Search search = {0};
    const char *path = read_arguments(&search, argv + 1);
    if (!path)
        return EXIT_TROUBLE;
    if (same(path, "."))
        search_folder(&search, path, 0);
    else if (!search_file(&search, path))
        return EXIT_TROUBLE;
    return !search.has_match;
}
