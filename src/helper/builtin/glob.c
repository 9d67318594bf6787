/* The newest paths that match a pattern, in memory that follows their number, not the tree's. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/generated.h"
#include "base/io.h"
#include "helper/builtin/pattern.h"
#include "helper/builtin/tools.h"
#include "wire/stream.h"

enum {
    MOST_DEPTH = 128,
    LONGEST_SEARCH_US = 10000000,
};

typedef struct {
    char *path;
    struct timespec modified;
} Match;

typedef struct {
    DIR *listing;
    Places places;
    size_t path_size;
} Level;

typedef struct {
    Pattern pattern;
    bool wants_folders;
    size_t wanted;
    uint64_t patience_us;

    Level levels[MOST_DEPTH];
    size_t depth;
    Buf path;
    VEC(Match) matches;
    GlobHead head;
} Search;

static int newest_first(const void *left, const void *right)
{
    const Match *a = left;
    const Match *b = right;
    if (a->modified.tv_sec != b->modified.tv_sec)
        return a->modified.tv_sec > b->modified.tv_sec ? -1 : 1;
    if (a->modified.tv_nsec != b->modified.tv_nsec)
        return a->modified.tv_nsec > b->modified.tv_nsec ? -1 : 1;
    return strcmp(a->path, b->path);
}

static void keep_newest(Search *search, size_t count)
{
    vec_sort(&search->matches, newest_first);
    while (search->matches.count > count)
        free(search->matches.items[--search->matches.count].path);
}

static void note_match(Search *search, int folder, const char *name)
{
    struct stat info;
    if (fstatat(folder, name, &info, 0) < 0 &&
        fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (S_ISDIR(info.st_mode) != search->wants_folders)
        return;
    search->head.matches++;
    AUTO_FREE char *path = strdup(buf_text(&search->path));
    if (path && vec_push(&search->matches, (Match){path, info.st_mtim}))
        path = NULL;
    if (search->matches.count > 2 * search->wanted)
        keep_newest(search, search->wanted);
}

static void enter(Search *search, int folder, const char *name, const Places *places)
{
    AUTO_DIR DIR *listing = open_listing(folder, name);
    if (!listing)
        return;
    if (search->depth == MOST_DEPTH) {
        search->head.gave_up = true;
        return;
    }
    if (search->path.size > 0 && search->path.data[search->path.size - 1] != '/')
        buf_putc(&search->path, '/');
    search->levels[search->depth++] = (Level){TAKE(listing), *places, search->path.size};
}

static unsigned char type_of(int folder, const struct dirent *entry)
{
    struct stat info;
    if (entry->d_type != DT_UNKNOWN ||
        fstatat(folder, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return entry->d_type;
    return IFTODT(info.st_mode);
}

/*
 * `**` passes through no link, which could lead in a circle, and not into git's own files. Nor into
 * installed packages and caches, whose files would crowd out the project's.
 */
static void visit(Search *search, const Level *level, const struct dirent *entry)
{
    int folder = dirfd(level->listing);
    unsigned char type = type_of(folder, entry);
    bool passable = type == DT_DIR && !same(entry->d_name, ".git");
    Places places = pattern_step(&search->pattern, &level->places, entry->d_name, passable);
    if (passable && is_generated_folder(folder, entry->d_name)) {
        bool wanted = pattern_wants_more(&search->pattern, &places);
        places = pattern_step(&search->pattern, &level->places, entry->d_name, false);
        search->head.passed_over += wanted && !pattern_wants_more(&search->pattern, &places);
    }
    buf_resize(&search->path, level->path_size);
    buf_puts(&search->path, entry->d_name);
    if (pattern_is_matched(&search->pattern, &places))
        note_match(search, folder, entry->d_name);
    if ((type == DT_DIR || type == DT_LNK) && pattern_wants_more(&search->pattern, &places))
        enter(search, folder, entry->d_name, &places);
}

static void walk(Search *search)
{
    uint64_t deadline = now_us() + search->patience_us;
    while (search->depth > 0) {
        Level *level = &search->levels[search->depth - 1];
        bool must_stop = search->path.failed || now_us() > deadline;
        const struct dirent *entry = must_stop ? NULL : next_entry(level->listing);
        search->head.gave_up |= must_stop;
        if (entry) {
            visit(search, level, entry);
        } else {
            closedir(level->listing);
            search->depth--;
        }
    }
}

/* The leading folders without wildcards are opened, not searched for; they may hold "..". */
static size_t plain_start(const char *pattern, size_t length)
{
    size_t plain = MIN(strcspn(pattern, "*?[{\\"), length);
    while (plain > 0 && pattern[plain - 1] != '/')
        plain--;
    return plain;
}

static int run_search(Search *search, const char *folder, const char *text)
{
    AUTO_DIR DIR *top = open_listing(AT_FDCWD, *folder ? folder : ".");
    if (!top)
        return -1;
    search->wants_folders = ends_with(text, "/");
    size_t plain = plain_start(text, strlen(text) - search->wants_folders);
    if (pattern_compile(&search->pattern, text + plain) < 0)
        return -1;
    buf_printf(&search->path, "%s%s%.*s", text[0] == '/' ? "" : folder,
               text[0] == '/' || !*folder || ends_with(folder, "/") ? "" : "/", (int)plain, text);
    Places start = pattern_start(&search->pattern);
    enter(search, AT_FDCWD, search->path.size > 0 ? search->path.data : ".", &start);
    walk(search);
    return 0;
}

static int print_matches(Search *search)
{
    AUTO_BUF Buf out = {0};
    keep_newest(search, search->wanted);
    buf_add(&out, &search->head, sizeof search->head);
    vec_each (match, &search->matches)
        buf_printf(&out, "%s%s%c", match->path, search->wants_folders ? "/" : "", '\0');
    if (out.failed || search->matches.failed)
        return ENOMEM;
    return write_all(STREAM_FD, out.data, out.size) < 0 ? errno : 0;
}

int builtin_glob(const char *const *argv)
{
    if (!argv[1] || !argv[2] || !argv[3])
        return EINVAL;
    Search search = {.wanted = strtoull(argv[3], NULL, 10)};
    search.patience_us = argv[4] ? strtoull(argv[4], NULL, 10) * 1000 : LONGEST_SEARCH_US;
    int outcome = run_search(&search, argv[1], argv[2]) < 0 ? errno : print_matches(&search);
    keep_newest(&search, 0);
    vec_free(&search.matches);
    buf_free(&search.path);
    pattern_free(&search.pattern);
    return outcome;
}
