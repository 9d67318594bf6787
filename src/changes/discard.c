#include "changes/apply.h"
#include "changes/remainder.h"

static int choose_parent(Changes *changes, const Change *change, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Change *parent = changes_find(changes, relative_parent(&arena, change->path));
    if (!parent || parent->chosen || S_ISDIR(parent->after.mode))
        return 0;
    if (parent->after.mode) {
        fail(err, "usage", "%s cannot come back while %s is no folder", change->path, parent->path);
        return with_fix(err, "discard %s instead", parent->path);
    }
    parent->chosen = true;
    return 0;
}

int discard_chosen(Changes *changes, Error *err)
{
    for (size_t i = changes->list.count; i-- > 0;) {
        const Change *change = &changes->list.items[i];
        if (change->chosen && choose_parent(changes, change, err) < 0)
            return -1;
    }
    if (remainder_build(changes, false, err) < 0 || stack_save(&changes->stack, true, err) < 0)
        return -1;
    return stack_collect(&changes->stack, err);
}

int discard_all(int store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open(&stack, store, false, err) < 0 && !same(err->code, "damaged"))
        return -1;
    stack.count = 0;
    return stack_save(&stack, false, err) < 0 ? -1 : stack_collect(&stack, err);
}
