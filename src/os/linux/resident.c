#include "os/resident.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "base/util.h"

typedef struct {
    size_t count;
    struct iovec items[32];
} Ranges;

/* Only segments that were never writable: they are the file's own bytes. */
static int list_segments(struct dl_phdr_info *program, size_t size UNUSED, void *context)
{
    Ranges *ranges = context;
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < program->dlpi_phnum && ranges->count < COUNT(ranges->items); i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        uintptr_t start = (program->dlpi_addr + segment->p_vaddr + page - 1) / page * page;
        uintptr_t end = (program->dlpi_addr + segment->p_vaddr + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            ranges->items[ranges->count++] = (struct iovec){(void *)start, end - start};
    }
    return 0;
}

/* Left alone, glibc raises this threshold with each large free, and keeps up to 64 MiB a thread. */
void heap_return_large_blocks(size_t from_size UNUSED)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, (int)from_size);
    mallopt(M_TRIM_THRESHOLD, (int)from_size);
#endif
}

void heap_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

void resident_shrink(void)
{
    heap_trim();
    /* Each page that is touched afterwards brings 64 KiB back, so the listing is finished first. */
    Ranges ranges = {0};
    dl_iterate_phdr(list_segments, &ranges);
    for (size_t i = 0; i < ranges.count; i++)
        best_effort(madvise(ranges.items[i].iov_base, ranges.items[i].iov_len, MADV_DONTNEED));
}
