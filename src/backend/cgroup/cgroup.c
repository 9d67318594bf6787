#include "backend/cgroup/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "backend/cgroup/home.h"
#include "backend/diagnose.h"
#include "base/io.h"

#define PREFIX "hutch-"
#define INSIDE "inside"

enum {
    ID_DIGITS = 16,
    /* Another hutch may remove a new cgroup as stale, between our mkdir and our flock. */
    MAX_ATTEMPTS = 16,
    /* The most that pids.max takes. */
    MAX_PIDS = 4 * 1024 * 1024,
};

struct Cgroup {
    int folder; /* locked */
    pid_t maker;
    char path[];
};

static bool is_our_name(const char *name)
{
    return starts_with(name, PREFIX) && strlen(name) == strlen(PREFIX) + ID_DIGITS &&
           strspn(name + strlen(PREFIX), "0123456789abcdef") == ID_DIGITS;
}

static int open_locked(int parent, const char *name)
{
    AUTO_CLOSE int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || flock(folder, LOCK_EX | LOCK_NB) < 0 ? -1 : take_fd(&folder);
}

/* rmdir fails for as long as a process is in the cgroup. */
static void remove_level(int parent, const char *name, int folder)
{
    unlinkat(folder, INSIDE, AT_REMOVEDIR);
    AUTO_DIR DIR *listing = open_listing(folder, ".");
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        if (!is_our_name(entry->d_name))
            continue;
        char inside[sizeof entry->d_name + sizeof INSIDE];
        snprintf(inside, sizeof inside, "%s/" INSIDE, entry->d_name);
        unlinkat(folder, inside, AT_REMOVEDIR);
        unlinkat(folder, entry->d_name, AT_REMOVEDIR);
    }
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* For what a killed hutch has left, and for commands whose background processes have ended. */
static void remove_stale(const char *parent)
{
    AUTO_DIR DIR *listing = open_listing(AT_FDCWD, parent);
    for (struct dirent *entry; listing && (entry = next_entry(listing));) {
        AUTO_CLOSE int folder =
            is_our_name(entry->d_name) ? open_locked(dirfd(listing), entry->d_name) : -1;
        if (folder >= 0)
            remove_level(dirfd(listing), entry->d_name, folder);
    }
}

static int make_locked(const char *path)
{
    if (mkdir(path, 0755) < 0)
        return -1;
    AUTO_CLOSE int folder = open_locked(AT_FDCWD, path);
    if (folder >= 0 && faccessat(folder, "cgroup.procs", F_OK, 0) == 0)
        return take_fd(&folder);
    int problem = errno == ENOENT || errno == ENODEV ? EWOULDBLOCK : errno;
    rmdir(path);
    errno = problem;
    return -1;
}

static Cgroup *make_level(const char *parent)
{
    remove_stale(parent);
    size_t size = strlen(parent) + sizeof "/" PREFIX + ID_DIGITS;
    AUTO_FREE Cgroup *cgroup = malloc(sizeof *cgroup + size);
    for (int attempt = 0; cgroup && attempt < MAX_ATTEMPTS; attempt++) {
        uint64_t id = 0;
        if (getentropy(&id, sizeof id) < 0)
            break;
        snprintf(cgroup->path, size, "%s/" PREFIX "%016" PRIx64, parent, id);
        cgroup->maker = getpid();
        cgroup->folder = make_locked(cgroup->path);
        if (cgroup->folder >= 0)
            return TAKE(cgroup);
        if (errno != EWOULDBLOCK)
            break;
    }
    return NULL;
}

void cgroup_close(Cgroup *cgroup)
{
    if (!cgroup)
        return;
    if (cgroup->maker == getpid())
        remove_level(AT_FDCWD, cgroup->path, cgroup->folder);
    close(cgroup->folder);
    free(cgroup);
}

const char *cgroup_path(const Cgroup *cgroup)
{
    return cgroup ? cgroup->path : NULL;
}

static Cgroup *make_for_sandbox(Error *err)
{
    AUTO_ARENA Arena arena = {0};
    const char *home = cgroup_home(&arena, err);
    if (!home)
        return NULL;
    Cgroup *cgroup = make_level(home);
    if (cgroup && write_text_at(cgroup->folder, "cgroup.subtree_control", "+memory +pids") == 0)
        return cgroup;
    fail_errno_as(err, "cgroup", "make a cgroup in %s", home);
    cgroup_close(cgroup);
    return NULL;
}

int cgroup_for_sandbox(Cgroup **cgroup, Error *err)
{
    Error why;
    *cgroup = make_for_sandbox(&why);
    if (*cgroup || !cgroup_home_is_named())
        return 0;
    *err = why;
    diagnose(err);
    if (!err->fix[0])
        error_set_fix(err, "name another cgroup, or set it to off");
    return with_context(err, "HUTCH_CGROUP");
}

static int write_number(int folder, const char *file, uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return write_text_at(folder, file, text);
}

static int limit_memory(int folder, uint64_t bytes)
{
    /* Swap has a limit of its own, unless the kernel was built without swap. */
    if (write_number(folder, "memory.swap.max", 0) < 0 && errno != ENOENT)
        return -1;
    if (write_number(folder, "memory.oom.group", 1) < 0)
        return -1;
    return write_number(folder, "memory.max", bytes);
}

static int set_limits(int folder, const Exec *exec)
{
    const Limits *limits = &exec->traits.limits;
    /* The leader of a terminal's session is ours, and does not count. */
    bool has_leader = memchr(exec->traits.streams, STREAM_TERMINAL, sizeof exec->traits.streams);
    if (limits->memory && limit_memory(folder, limits->memory) < 0)
        return -1;
    if (limits->processes &&
        write_number(folder, "pids.max", MIN(limits->processes + has_leader, MAX_PIDS)) < 0)
        return -1;
    return write_number(folder, "cgroup.max.descendants", 1);
}

static int open_for_init(int folder, Exec *exec)
{
    AUTO_CLOSE int procs = openat(folder, INSIDE "/cgroup.procs", O_WRONLY | O_CLOEXEC);
    AUTO_CLOSE int kill = procs < 0 ? -1 : openat(folder, "cgroup.kill", O_WRONLY | O_CLOEXEC);
    int cpu = kill < 0 ? -1 : openat(folder, "cpu.stat", O_RDONLY | O_CLOEXEC);
    if (cpu < 0)
        return -1;
    exec->traits.has_cgroup = true;
    exec->cgroup[CGROUP_PROCS] = take_fd(&procs);
    exec->cgroup[CGROUP_KILL] = take_fd(&kill);
    exec->cgroup[CGROUP_CPU] = cpu;
    return 0;
}

int cgroup_for_command(Cgroup **cgroup, const char *sandbox, Exec *exec, Error *err)
{
    /* Entering one can take longer than a whole launch, so the default limit is no reason to. */
    const Limits *limits = &exec->traits.limits;
    bool limits_processes = limits->processes && limits->processes != DEFAULT_PROCESSES;
    if (!sandbox || exec->traits.builtin ||
        !(limits->memory || limits_processes || limits->cpu_time_us))
        return 0;
    *cgroup = make_level(sandbox);
    int folder = *cgroup ? (*cgroup)->folder : -1;
    if (folder >= 0 && set_limits(folder, exec) == 0 && mkdirat(folder, INSIDE, 0755) == 0 &&
        open_for_init(folder, exec) == 0)
        return 0;
    fail_errno_as(err, "cgroup", "make the command's cgroup in %s", sandbox);
    return with_fix(err, "start the sandbox again with HUTCH_CGROUP=off");
}

/* The number after a key that starts a line; 0 if the file or the key is missing, or for "max". */
static uint64_t read_number(const Cgroup *cgroup, const char *file, const char *key)
{
    AUTO_BUF Buf text = {0};
    best_effort(read_file_at(cgroup->folder, file, &text, 64 * KIB));
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (starts_with(line, key))
            return strtoull(line + strlen(key), NULL, 10);
    return 0;
}

/* oom_kill also counts kills by the global OOM killer, so "oom" must be set too. */
static bool ran_out_of_memory(const Cgroup *cgroup)
{
    return read_number(cgroup, "memory.events", "oom ") &&
           read_number(cgroup, "memory.events", "oom_kill ");
}

/* Where RLIMIT_NPROC refuses a fork first, there is no event, but the peak tells. */
static bool ran_out_of_processes(const Cgroup *cgroup)
{
    uint64_t limit = read_number(cgroup, "pids.max", "");
    return limit && (read_number(cgroup, "pids.events", "max ") ||
                     read_number(cgroup, "pids.peak", "") >= limit);
}

void cgroup_account(const Cgroup *cgroup, Outcome *outcome)
{
    if (!cgroup)
        return;
    outcome->cpu_us = read_number(cgroup, "cpu.stat", "usage_usec ") ?: outcome->cpu_us;
    outcome->peak_memory = read_number(cgroup, "memory.peak", "") ?: outcome->peak_memory;
    if (outcome->wait_status == 0 ||
        (outcome->cause != CAUSE_NONE && outcome->cause != CAUSE_PROCESSES))
        return;
    if (ran_out_of_memory(cgroup))
        outcome->cause = CAUSE_MEMORY;
    else if (ran_out_of_processes(cgroup))
        outcome->cause = CAUSE_PROCESSES;
}
