/*
 * An index of the workdir's folders, which tells `recent` of files that may have changed.
 *
 * A folder is watched, and then costs nothing until the kernel has word of it. Or it is polled:
 * each pass lists it and compares change times. A small tree is polled, and so is whatever gets no
 * watch. A folder that the index did not know at its place was made or moved there, so all the
 * files beneath it are new.
 *
 * It goes by descriptor, follows no link and opens no file.
 */
#pragma once

#include "tools/changed/recent.h"

typedef struct Folders Folders;

/* `lower` is the host's folder beneath a workdir that is an overlay, or -1. It is borrowed. */
Folders *folders_new(RecentFiles *recent, int lower);
void folders_free(Folders *folders);

dev_t folders_device(const Folders *folders);
/* Becomes readable when there are notices; may be -1, and may change with each scan. */
int folders_fd(const Folders *folders);
void folders_read_notices(Folders *folders);
/* Queues the polled folders for a scan. */
void folders_poll(Folders *folders);
bool folders_have_work(const Folders *folders);
bool folders_are_all_watched(const Folders *folders);
/* Scans the next folder of the queue, which must have one. */
void folders_scan_next(Folders *folders);
