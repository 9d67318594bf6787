#include "os/machine.h"

#include <fcntl.h>
#include <sched.h>

#include "base/io.h"
#include "base/path.h"

#define CGROUPS "/sys/fs/cgroup"

uint64_t usable_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return (uint64_t)CPU_COUNT(&cores);
    return (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

/* What follows the label in a file, to the end of that line; "" if either is missing. */
static const char *read_field(Arena *arena, const char *folder, const char *name, const char *label)
{
    AUTO_BUF Buf text = {0};
    best_effort(read_file_at(AT_FDCWD, path_join(arena, folder, name), &text, 64 * KIB));
    const char *found = strstr(buf_text(&text), label);
    found = found ? found + strlen(label) : "";
    return arena_slice(arena, found, strcspn(found, "\n"));
}

static uint64_t read_number(Arena *arena, const char *folder, const char *name, const char *label)
{
    return strtoull(read_field(arena, folder, name, label), NULL, 10);
}

static void lower_to_cgroup(Memory *memory, Arena *arena, const char *cgroup)
{
    uint64_t limit = read_number(arena, cgroup, "memory.max", "");
    if (!limit)
        return;
    uint64_t used = read_number(arena, cgroup, "memory.current", "");
    used -= MIN(used, read_number(arena, cgroup, "memory.stat", "\ninactive_file ") +
                          read_number(arena, cgroup, "memory.stat", "\nactive_file "));
    memory->total = MIN(memory->total, limit);
    memory->available = MIN(memory->available, limit - MIN(used, limit));
}

Memory usable_memory(void)
{
    AUTO_ARENA Arena arena = {0};
    Memory memory = {read_number(&arena, "/proc", "meminfo", "MemTotal:") * KIB,
                     read_number(&arena, "/proc", "meminfo", "MemAvailable:") * KIB};
    if (!memory.total)
        memory = (Memory){UINT64_MAX, UINT64_MAX};
    const char *own = read_field(&arena, "/proc/self", "cgroup", "0::/");
    for (const char *cgroup = path_clean(&arena, path_join(&arena, CGROUPS, own));
         path_within(cgroup, CGROUPS); cgroup = path_parent(&arena, cgroup))
        lower_to_cgroup(&memory, &arena, cgroup);
    return memory;
}
