#include "base/util.h"
#include "init/builtin/builtin.h"

static const Builtin builtins[] = {
    {NULL, NULL},
};

const Builtin *builtin_find(const char *name)
{
    for (const Builtin *builtin = builtins; builtin->name; builtin++)
        if (same(builtin->name, name))
            return builtin;
    return NULL;
}
