/* Moved to roles.h. */
#include "libcommon/quant/roles.h"
#define ir_unit ir_quant_layer
#define ir_units ir_quant_layers
#define ir_units_of ir_quant_layers_of
