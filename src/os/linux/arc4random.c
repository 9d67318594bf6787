/* Debian's libevent, which the wheel has linked in, calls these. glibc has them since 2.36. */
#include <stdint.h>
#include <sys/random.h>

#include "base/util.h"

void arc4random_buf(void *data, size_t size);
uint32_t arc4random(void);

/* It has no way to fail, so it aborts as glibc's does. */
void arc4random_buf(void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)data + done, size - done, 0));
        if (got < 0)
            abort();
        done += (size_t)got;
    }
}

uint32_t arc4random(void)
{
    uint32_t number;
    arc4random_buf(&number, sizeof number);
    return number;
}
