#include "base/random.h"

#include <sys/random.h>

#include "base/clock.h"
#include "base/util.h"

uint64_t random_for_name(void)
{
    uint64_t number = now_us();
    best_effort(getentropy(&number, sizeof number));
    return number;
}
