#include "policy/git/object_id.h"

#include <sha1.h>
#include <sha2.h>
#include <stdio.h>

ObjectId object_id(const char *type, const Buf *content, size_t digits)
{
    char head[64];
    size_t size = (size_t)snprintf(head, sizeof head, "%s %zu", type, content->size) + 1;
    ObjectId id;
    if (digits == ID_MAX) {
        SHA2_CTX state;
        SHA256Init(&state);
        SHA256Update(&state, (const uint8_t *)head, size);
        SHA256Update(&state, (const uint8_t *)buf_text(content), content->size);
        SHA256End(&state, id.text);
    } else {
        SHA1_CTX state;
        SHA1Init(&state);
        SHA1Update(&state, (const uint8_t *)head, size);
        SHA1Update(&state, (const uint8_t *)buf_text(content), content->size);
        SHA1End(&state, id.text);
    }
    return id;
}
