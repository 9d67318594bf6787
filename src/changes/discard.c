#include "changes/apply.h"
#include "changes/journal.h"
#include "changes/remainder.h"

static int choose_parent(Changes *changes, const Change *change, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    Change *parent = changes_find(changes, relative_parent(&arena, change->path));
    if (!parent || parent->chosen || S_ISDIR(parent->after.mode))
        return 0;
    if (parent->after.mode) {
        fail(err, "usage", "%s cannot come back while %s is no folder", change->shown,
             parent->shown);
        return with_fix(err, "discard %s instead", parent->shown);
    }
    parent->chosen = true;
    return 0;
}

static int discard_in_part(Changes *part, Error *err)
{
    int built = remainder_build(part, false, err);
    if (built == REMAINDER_NO_ROOM)
        return remainder_trim(part, false, err);
    return built < 0 || stack_save(&part->stack, true, err) < 0 ? -1
                                                                : stack_collect(&part->stack, err);
}

int discard_chosen(Changes *changes, Error *err)
{
    each_part (part, changes)
        for (size_t i = part->list.count; i-- > 0;)
            if (part->list.items[i].chosen && choose_parent(part, &part->list.items[i], err) < 0)
                return -1;
    each_part (part, changes)
        if (discard_in_part(part, err) < 0)
            return -1;
    return 0;
}

int discard_layers(int store, Error *err)
{
    AUTO_STACK Stack stack = STACK_INIT;
    if (stack_open(&stack, store, false, err) < 0 && !same(err->code, "damaged"))
        return -1;
    stack.count = 0;
    return stack_save(&stack, false, err) < 0 ? -1 : stack_collect(&stack, err);
}

int discard_all(int store, Error *err)
{
    AUTO_CLOSE int git = -1;
    if (git_store_open(store, false, &git, err) < 0 ||
        (git >= 0 && (journal_settle(git, err) < 0 || discard_layers(git, err) < 0)))
        return -1;
    return journal_settle(store, err) < 0 ? -1 : discard_layers(store, err);
}
