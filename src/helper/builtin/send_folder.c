#include <fcntl.h>

#include "helper/builtin/tools.h"
#include "wire/frame.h"
#include "wire/stream.h"

int builtin_send_folder(const char *const *argv)
{
    if (!argv[1])
        return EINVAL;
    AUTO_CLOSE int folder = open(argv[1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || frame_send(STREAM_FD, 0, NULL, &folder, 1) < 0 ? errno : 0;
}
