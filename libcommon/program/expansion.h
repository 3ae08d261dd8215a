#include "libcommon/decompose/rules.h"
