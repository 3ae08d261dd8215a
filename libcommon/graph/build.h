/* Moved. */
#include "libcommon/ops/build.h"
