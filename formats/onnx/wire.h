/* Protobuf messages in an arena, with the weights left where they lie. */
#ifndef IR_FORMATS_ONNX_WIRE_H
#define IR_FORMATS_ONNX_WIRE_H

#include "formats/onnx/onnx.pb-c.h"
#include "libcommon/base/arena.h"

typedef ProtobufCBinaryData ir_onnx_span;

/* NULL when the bytes are no such message. The weights in the result point into `bytes`. */
void *ir_onnx_unpack(
    struct ir_arena *arena, const ProtobufCMessageDescriptor *descriptor, ir_onnx_span bytes);
ir_onnx_span ir_onnx_pack(struct ir_arena *arena, const void *message);
void *ir_onnx_message_new(struct ir_arena *arena, const ProtobufCMessageDescriptor *descriptor);

/* An absent string is an empty one. */
const char *ir_onnx_text(const char *text);
ir_onnx_span ir_onnx_span_of_text(const char *text);

#endif
