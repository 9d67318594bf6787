#include "os/resident.h"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include "base/util.h"

/* Only segments that were never writable: they are the file's own bytes. */
static int unmap_program(struct dl_phdr_info *program, size_t size UNUSED, void *context UNUSED)
{
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        uintptr_t start = (program->dlpi_addr + segment->p_vaddr + page - 1) / page * page;
        uintptr_t end = (program->dlpi_addr + segment->p_vaddr + segment->p_filesz) / page * page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            best_effort(madvise((void *)start, end - start, MADV_DONTNEED));
    }
    return 0;
}

void resident_shrink(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
    dl_iterate_phdr(unmap_program, NULL);
}
