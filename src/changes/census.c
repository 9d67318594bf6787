#include "changes/census.h"

#include <fcntl.h>

#include "base/generated.h"
#include "base/hash.h"
#include "base/io.h"

#define CENSUS_FILE "census"

enum {
    MAX_FACTS = 50000,
    FACTS_AT_ONCE = 500,
};

static uint64_t key_of(CensusFact fact, const char *path, uint64_t inode)
{
    return hash_add(hash_add(0, &(uint8_t){fact}, 1), path, strlen(path)) ^ inode;
}

static void close_listing(Census *census)
{
    if (census->listing)
        closedir(TAKE(census->listing));
}

void census_free(Census *census)
{
    close_listing(census);
    vec_free(&census->keys);
    vec_free(&census->queue);
    arena_free(&census->arena);
}

/* A rename updates the ctime of the folder and its new parent. If either is old, there was none. */
static void open_next(Census *census, int host, Time since)
{
    CensusFolder folder = census->queue.items[census->done];
    AUTO_CLOSE int fd = open_beneath(host, folder.path, O_PATH | O_DIRECTORY);
    Facts facts;
    if (fd >= 0 && facts_at(fd, "", &facts) == 0 &&
        (facts.changed <= since || folder.parent_changed <= since)) {
        vec_push(&census->keys, key_of(CENSUS_FOLDER, folder.path, facts.inode));
        census->listing = open_listing(fd, ".");
    }
    census->done += !census->listing;
}

/* Skips node_modules and the like, which would use up the limit, and git's immutable objects. */
static bool is_worth_entering(DIR *listing, const struct dirent *entry)
{
    int parent = dirfd(listing);
    return (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
           !is_generated_folder(parent, entry->d_name) &&
           !(same(entry->d_name, "objects") && faccessat(parent, "HEAD", F_OK, 0) == 0);
}

static void read_next(Census *census, Time since)
{
    const char *folder = census->queue.items[census->done].path;
    errno = 0;
    const struct dirent *entry = next_entry(census->listing);
    bool is_whole = !entry && errno == 0;
    const char *path = entry ? relative_join(&census->arena, folder, entry->d_name) : folder;
    if (entry)
        vec_push(&census->keys, key_of(CENSUS_NAME, path, 0));
    if (entry && !is_worth_entering(census->listing, entry))
        return;

    Facts facts;
    Time changed = facts_at(dirfd(census->listing), "", &facts) < 0 ? INT64_MAX : facts.changed;
    if (entry) {
        vec_push(&census->queue, (CensusFolder){path, changed});
        return;
    }
    if (is_whole && changed <= since)
        vec_push(&census->keys, key_of(CENSUS_LISTED, path, 0));
    close_listing(census);
    census->done++;
}

static bool has_more(const Census *census)
{
    return census->done < census->queue.count && census->keys.count < MAX_FACTS &&
           !census->keys.failed && !census->arena.failed;
}

bool census_continue(Census *census, int host, Time since)
{
    if (!census->loaded)
        vec_push(&census->queue, (CensusFolder){"", 0});
    census->loaded = true;
    for (int i = 0; i < FACTS_AT_ONCE && has_more(census); i++) {
        if (census->listing)
            read_next(census, since);
        else
            open_next(census, host, since);
    }
    if (has_more(census))
        return true;
    close_listing(census);
    vec_free(&census->queue);
    arena_free(&census->arena);
    return false;
}

void census_save(const Census *census, int holder)
{
    Buf keys = {(char *)census->keys.items, census->keys.count * sizeof *census->keys.items};
    if (keys.size > 0)
        best_effort(replace_file(holder, CENSUS_FILE, &keys, false));
}

void census_remove(int holder)
{
    best_effort(unlinkat(holder, CENSUS_FILE, 0));
}

static void load(Census *census, int holder)
{
    AUTO_BUF Buf stored = {0};
    uint64_t key;
    census->loaded = true;
    if (read_file_at(holder, CENSUS_FILE, &stored, 2 * sizeof key * MAX_FACTS) < 0)
        return;
    for (size_t at = 0; at + sizeof key <= stored.size; at += sizeof key) {
        memcpy(&key, stored.data + at, sizeof key);
        vec_push(&census->keys, key);
    }
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}

bool census_has(Census *census, int holder, CensusFact fact, const char *path, uint64_t inode)
{
    if (!census->loaded)
        load(census, holder);
    if (census->sorted < census->keys.count)
        vec_sort(&census->keys, compare_keys);
    census->sorted = census->keys.count;
    uint64_t key = key_of(fact, path, inode);
    return census->sorted &&
           bsearch(&key, census->keys.items, census->sorted, sizeof key, compare_keys);
}
