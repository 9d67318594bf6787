/* In hutch-tools alone, which has the libraries: makes an image fit the limits of image.h. */
#pragma once

#include "tools/files/image.h"

ImageShrinker image_shrink;
