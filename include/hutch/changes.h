/* Copy-on-write: reviewing, applying and undoing changes. Include <hutch.h>, not this file. */
#ifndef HUTCH_CHANGES_H
#define HUTCH_CHANGES_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __cplusplus
}
#endif

#endif
