#include "tools/changed/folders.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <sys/queue.h>

#include "base/generated.h"
#include "base/io.h"
#include "base/path.h"
#include "os/place.h"
#include "tools/changed/notify.h"

enum {
    SMALL_TREE = 100, /* names; polling so few is not worth one of the user's inotify instances */
    MOST_LOOKS_AHEAD = 2000, /* at files, before a call */
    MOST_BYTES = 64 * MIB,
};

typedef struct Folder Folder;
typedef LIST_HEAD(, Folder) FolderList;

typedef struct {
    int number; /* 0 for none */
    Folder *folder;
} Watch;

struct Folder {
    Folder *parent;
    const char *name; /* the end of `path` */
    dev_t device;
    ino_t inode;
    FolderList children;
    LIST_ENTRY(Folder) sibling;
    LIST_ENTRY(Folder) listed_in; /* `watched`, `polled` or `queued` */
    Watch watch;
    Watch lower_watch; /* an overlay has no word of a folder that the host makes beneath it */
    bool is_new;       /* and has not been scanned since */
    bool is_known;     /* a scan has seen all its children */
    bool was_seen;     /* by its parent's last scan */
    char path[];
};

struct Folders {
    RecentFiles *recent;
    Pass *pass;
    int lower;
    Folder *root;
    FolderList watched;
    FolderList polled;
    FolderList queued;
    void *by_name; /* trees of tsearch */
    void *by_watch;
    size_t bytes;

    Notifier *notifier;
    size_t watch_count;
    bool out_of_watches; /* the next pass tries again */
    size_t names_polled; /* in this pass */
};

static int compare_names(const void *first, const void *second)
{
    const Folder *a = first;
    const Folder *b = second;
    if (a->parent != b->parent)
        return (uintptr_t)a->parent < (uintptr_t)b->parent ? -1 : 1;
    return strcmp(a->name, b->name);
}

static int compare_watches(const void *a, const void *b)
{
    return ((const Watch *)a)->number - ((const Watch *)b)->number;
}

static Folder *find_child(Folders *folders, Folder *parent, const char *name)
{
    Folder **found = tfind(&(Folder){parent, name}, &folders->by_name, compare_names);
    return found ? *found : NULL;
}

static Watch *find_watch(Folders *folders, int number)
{
    Watch **found = tfind(&(Watch){number}, &folders->by_watch, compare_watches);
    return found ? *found : NULL;
}

static void move_to(FolderList *list, Folder *folder)
{
    LIST_REMOVE(folder, listed_in);
    LIST_INSERT_HEAD(list, folder, listed_in);
}

static void move_all(FolderList *to, FolderList *from)
{
    while (!LIST_EMPTY(from))
        move_to(to, LIST_FIRST(from));
}

static void forget_watch(Folders *folders, Watch *watch)
{
    tdelete(watch, &folders->by_watch, compare_watches);
    folders->watch_count--;
    watch->number = 0;
}

static void end_watch(Folders *folders, Watch *watch)
{
    if (!watch->number)
        return;
    if (folders->notifier)
        notifier_remove(folders->notifier, watch->number);
    forget_watch(folders, watch);
}

static bool start_watch(Folders *folders, Folder *folder, Watch *watch, int fd)
{
    if (!folders->notifier || folders->out_of_watches)
        return false;
    int number = notifier_add(folders->notifier, fd, watch != &folder->watch, folders->watch_count);
    folders->out_of_watches = number < 0 && errno == ENOSPC;
    if (number < 0 || number == watch->number)
        return number > 0;
    end_watch(folders, watch);
    /* The same folder at another place: where it was before a move, or a second mount of it. */
    Watch *other = find_watch(folders, number);
    if (other) {
        if (other->folder != folder)
            move_to(&folders->polled, other->folder);
        forget_watch(folders, other);
    }
    *watch = (Watch){number, folder};
    folders->watch_count++;
    if (!tsearch(watch, &folders->by_watch, compare_watches))
        end_watch(folders, watch);
    return watch->number != 0;
}

static Folder *add_folder(Folders *folders, Folder *parent, const char *name,
                          const struct stat *info)
{
    const char *above = parent ? parent->path : "";
    size_t length = strlen(above) + (*above != '\0') + strlen(name);
    bool fits = length < PATH_MAX && folders->bytes < MOST_BYTES;
    Folder *folder = fits ? malloc(sizeof *folder + length + 1) : NULL;
    if (!folder)
        return NULL;
    *folder = (Folder){.parent = parent, .device = info->st_dev, .inode = info->st_ino};
    stpcpy(stpcpy(stpcpy(folder->path, above), *above ? "/" : ""), name);
    folder->name = path_name(folder->path);
    if (!tsearch(folder, &folders->by_name, compare_names)) {
        free(folder);
        return NULL;
    }
    folders->bytes += sizeof *folder + length;
    LIST_INSERT_HEAD(&folders->queued, folder, listed_in);
    if (parent) {
        LIST_INSERT_HEAD(&parent->children, folder, sibling);
        folder->is_new = parent->is_new || parent->is_known;
    }
    return folder;
}

static void drop_leaf(Folders *folders, Folder *folder)
{
    end_watch(folders, &folder->watch);
    end_watch(folders, &folder->lower_watch);
    tdelete(folder, &folders->by_name, compare_names);
    LIST_REMOVE(folder, listed_in);
    if (folder->parent)
        LIST_REMOVE(folder, sibling);
    folders->bytes -= sizeof *folder + strlen(folder->path);
    free(folder);
}

static void drop_tree(Folders *folders, Folder *top)
{
    for (Folder *at = top, *end = top->parent; at != end;) {
        while (!LIST_EMPTY(&at->children))
            at = LIST_FIRST(&at->children);
        Folder *leaf = at;
        at = leaf->parent;
        drop_leaf(folders, leaf);
    }
}

static int open_place(int root, const Folder *folder)
{
    return place_open(root, *folder->path ? folder->path : ".");
}

/* Nobody wants to hear of each file in these. */
static bool is_skipped(int parent, const char *name)
{
    return same(name, ".git") || same(name, ".hg") || same(name, ".svn") ||
           is_generated_folder(parent, name);
}

/* Makes the index agree with what has this name now. Returns false if it could not. */
static bool update_child(Folders *folders, Folder *parent, int fd, const char *name)
{
    struct stat info = {0};
    if (stat_cached(fd, name, &info) < 0 && !is_out_of_reach(errno))
        return false;
    bool is_folder = S_ISDIR(info.st_mode);
    bool skipped = is_folder && pass_enter(folders->pass, info.st_dev) && is_skipped(fd, name);
    Folder *child = find_child(folders, parent, name);
    if (child && skipped)
        recent_forget_folder(folders->recent, child->path);
    if (child &&
        (skipped || !is_folder || child->inode != info.st_ino || child->device != info.st_dev))
        drop_tree(folders, TAKE(child));
    if (!is_folder || skipped)
        return true;
    child = child ?: add_folder(folders, parent, name, &info);
    if (child)
        child->was_seen = true;
    return child != NULL;
}

/* Before a call, a look at a file serves only to tell apart the changes of one clock tick. */
static bool files_matter(Folders *folders, const Folder *folder)
{
    Pass *pass = folders->pass;
    if (pass->has_calls || folder->watch.number)
        return pass->has_calls;
    pass->skipped_files |= folders->names_polled > MOST_LOOKS_AHEAD;
    return folders->names_polled <= MOST_LOOKS_AHEAD;
}

static bool scan_entry(Folders *folders, Folder *folder, int fd, const struct dirent *entry)
{
    Pass *pass = folders->pass;
    if (!pass_enter(pass, folder->device))
        return false;
    bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
    if (may_be_folder && !update_child(folders, folder, fd, entry->d_name))
        return false;
    if (entry->d_type == DT_DIR || !files_matter(folders, folder) ||
        !pass_enter(pass, folder->device))
        return true;
    bool certain = folder->is_new && pass->has_calls;
    struct stat info;
    if (!certain && fstatat(fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return is_out_of_reach(errno);
    if (certain || !time_is_before(&info.st_ctim, &pass->cutoff))
        recent_add(folders->recent, folder->path, entry->d_name, folder->device, certain);
    return true;
}

/* Counts a name. Once the tree proves large it starts over, so that each listing has its watch. */
static bool starts_watching(Folders *folders)
{
    if (++folders->names_polled != SMALL_TREE || folders->notifier)
        return false;
    folders->notifier = notifier_open();
    if (folders->notifier)
        move_all(&folders->queued, &folders->polled);
    return folders->notifier != NULL;
}

static void drop_unseen_children(Folders *folders, Folder *folder)
{
    for (Folder *child = LIST_FIRST(&folder->children), *next; child; child = next) {
        next = LIST_NEXT(child, sibling);
        if (!child->was_seen)
            drop_tree(folders, child);
    }
}

/* The watch comes before the listing, so no change falls between them. */
static bool watch_folder(Folders *folders, Folder *folder, int fd)
{
    if (!start_watch(folders, folder, &folder->watch, fd))
        return false;
    if (folders->lower < 0 || folder->device != folders->root->device)
        return true;
    AUTO_CLOSE int lower = open_place(folders->lower, folder);
    return lower < 0 || start_watch(folders, folder, &folder->lower_watch, lower) ||
           is_out_of_reach(errno);
}

static void scan_listing(Folders *folders, Folder *folder, DIR *listing)
{
    bool is_watched = watch_folder(folders, folder, dirfd(listing));
    bool is_whole = true;
    Folder *child;
    LIST_FOREACH (child, &folder->children, sibling)
        child->was_seen = false;
    for (struct dirent *entry; errno = 0, (entry = next_entry(listing));) {
        if (starts_watching(folders) || folders->pass->cancelled)
            return;
        is_whole &= scan_entry(folders, folder, dirfd(listing), entry);
    }
    is_whole &= errno == 0 || is_out_of_reach(errno);
    folder->is_new = false;
    folder->is_known = is_whole;
    if (is_whole)
        drop_unseen_children(folders, folder);
    else
        pass_miss(folders->pass);
    if (is_whole && is_watched)
        move_to(&folders->watched, folder);
}

void folders_scan_next(Folders *folders)
{
    Folder *folder = LIST_FIRST(&folders->queued);
    move_to(&folders->polled, folder);
    if (!pass_enter(folders->pass, folder->device))
        return;
    AUTO_CLOSE int place = open_place(folders->pass->root, folder);
    AUTO_DIR DIR *listing = place < 0 ? NULL : open_listing(place, ".");
    if (listing)
        scan_listing(folders, folder, listing);
    else if (!is_out_of_reach(errno))
        pass_miss(folders->pass);
}

static void recheck_child(Folders *folders, Folder *parent, const char *name)
{
    bool may = pass_enter(folders->pass, parent->device);
    AUTO_CLOSE int fd = may ? open_place(folders->pass->root, parent) : -1;
    if (fd < 0 || !update_child(folders, parent, fd, name))
        move_to(&folders->queued, parent);
}

static void note_file(Folders *folders, Folder *folder, const Notice *notice)
{
    if (folders->pass->has_calls)
        recent_add(folders->recent, folder->path, notice->name, folder->device,
                   notice->kind == NOTICE_FILE_CHANGED);
    /* Such as pyvenv.cfg, which shows that its folder is one to skip. */
    const char *proof = generated_folder_proof(folder->name);
    if (proof && same(proof, notice->name))
        move_to(&folders->queued, folder->parent);
}

static void handle_notice(void *context, const Notice *notice)
{
    Folders *folders = context;
    if (notice->kind == NOTICE_OVERFLOW)
        move_all(&folders->queued, &folders->watched);
    Watch *watch = find_watch(folders, notice->watch);
    if (!watch)
        return;
    if (notice->kind == NOTICE_WATCH_ENDED) {
        move_to(&folders->queued, watch->folder);
        forget_watch(folders, watch);
    } else if (watch == &watch->folder->lower_watch) {
        /* Not now: an overlay keeps what a look-up has found, and the host may be half done. */
        move_to(&folders->polled, watch->folder);
    } else if (notice->kind == NOTICE_FOLDER) {
        recheck_child(folders, watch->folder, notice->name);
    } else {
        note_file(folders, watch->folder, notice);
    }
}

void folders_read_notices(Folders *folders)
{
    if (folders->notifier)
        notifier_read(folders->notifier, handle_notice, folders);
}

void folders_poll(Folders *folders)
{
    folders->names_polled = 0;
    folders->out_of_watches = false;
    move_all(&folders->queued, &folders->polled);
}

bool folders_have_work(const Folders *folders)
{
    return !LIST_EMPTY(&folders->queued);
}

bool folders_are_all_watched(const Folders *folders)
{
    return LIST_EMPTY(&folders->queued) && LIST_EMPTY(&folders->polled);
}

dev_t folders_device(const Folders *folders)
{
    return folders->root->device;
}

int folders_fd(const Folders *folders)
{
    return notifier_fd(folders->notifier);
}

Folders *folders_new(RecentFiles *recent, int lower)
{
    struct stat info;
    AUTO_FREE Folders *folders = malloc(sizeof *folders);
    if (!folders || stat_cached(recent->pass->root, ".", &info) < 0)
        return NULL;
    *folders = (Folders){.recent = recent, .pass = recent->pass, .lower = lower};
    folders->root = add_folder(folders, NULL, "", &info);
    return folders->root ? TAKE(folders) : NULL;
}

void folders_free(Folders *folders)
{
    if (!folders)
        return;
    notifier_close(TAKE(folders->notifier));
    drop_tree(folders, folders->root);
    free(folders);
}
