/* Moved. */
#include "libcommon/layers/product.h"
#define ir_is_product(node) ir_has_trait(node, IR_PRODUCT)
