/* What offloading and skills need beyond files.h. The data comes by STREAM_FD, as it is. */
#pragma once

/* PATH SIZE. Both make missing folders, and write all of the data or none. */
int builtin_file_append(const char *const *argv);
int builtin_file_new(const char *const *argv); /* EEXIST if there is one */

/* FROM TO: as rename(2), so a folder with anything in it is never replaced. */
int builtin_file_rename(const char *const *argv);
