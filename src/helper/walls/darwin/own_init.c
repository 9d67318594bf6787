#include "helper/own_init.h"

#include "base/util.h"

bool own_init_clone(char **argv UNUSED, OwnInit *init UNUSED)
{
    return false;
}
