#include "base/io.h"
#include "image/unpack.h"

int decompress(int input, int output, Error *err)
{
    AUTO_READER struct archive *reader = check_memory(archive_read_new(), err);
    if (!reader)
        return -1;
    archive_read_support_filter_gzip(reader);
    archive_read_support_filter_zstd(reader);
    archive_read_support_filter_xz(reader);
    archive_read_support_filter_bzip2(reader);
    archive_read_support_format_raw(reader);
    archive_read_support_format_empty(reader);

    struct archive_entry *entry;
    int status = archive_read_open_fd(reader, input, 64 * KIB);
    if (status == ARCHIVE_OK)
        status = archive_read_next_header(reader, &entry);
    while (status == ARCHIVE_OK) {
        const void *data;
        size_t size;
        la_int64_t offset;
        status = archive_read_data_block(reader, &data, &size, &offset);
        if (status == ARCHIVE_OK && write_all(output, data, size) < 0)
            return fail_errno(err, "pass the data on");
    }
    return status == ARCHIVE_EOF
               ? 0
               : fail(err, "bad_layer", "cannot decompress it: %s", archive_problem(reader));
}
