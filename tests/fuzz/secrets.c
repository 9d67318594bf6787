/* The files that a launch reads in search of credentials, which a sandbox may have written. */
#include "fuzz.h"

#include <fcntl.h>

#include "policy/secrets/mask.h"
#include "policy/secrets/objects.h"

TARGET(secret_masks)
{
    static const SecretFormat formats[] = {SECRET_DOTENV, SECRET_INI, SECRET_NETRC, SECRET_JSON,
                                           SECRET_TOML};
    for (size_t at = 0; at < COUNT(formats); at++) {
        AUTO_BUF Buf masked = {0};
        mask_text(&masked, input->data, formats[at]);
        INSIST(strlen(buf_text(&masked)) == masked.size);
        INSIST(same(buf_text(&masked), input->data) || strstr(masked.data, SECRET_PLACEHOLDER));
        if (formats[at] != SECRET_JSON)
            continue;
        AUTO_JSON json_t *before = json_loads(input->data, 0, NULL);
        AUTO_JSON json_t *after = json_loads(buf_text(&masked), 0, NULL);
        INSIST(!before || after);
    }
}

/* The input is the object's name, and is repeated after a valid signature to make the index. */
TARGET(pack_index)
{
    uint8_t id[20] = {0};
    memcpy(id, input->data, MIN(input->size, sizeof id));
    AUTO_BUF Buf index = {0};
    buf_add(&index, "\377tOc\0\0\0\2", 8);
    while (input->size > 0 && index.size < 2 * KIB)
        buf_add(&index, input->data, input->size);
    int folder = scratch_reset();
    scratch_write(folder, "idx", &index);
    AUTO_CLOSE int fd = openat(folder, "idx", O_RDONLY | O_CLOEXEC);
    INSIST(!pack_index_lists(fd, id, sizeof id) || memmem(index.data, index.size, id, sizeof id));
}
