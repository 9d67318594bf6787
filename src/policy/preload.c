#include "policy/preload.h"

void preloads_add(Strings *argv, Arena *arena, const Policy *policy)
{
    policy_each (value, policy, OPT_PRELOAD) {
        for (const char *at = value->text; *(at += strspn(at, ", "));) {
            size_t length = strcspn(at, ", ");
            vec_push(argv, arena_slice(arena, at, length));
            at += length;
        }
    }
}
