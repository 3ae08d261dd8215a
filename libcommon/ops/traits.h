/* What an operator is like. Outside its own family, code asks this and not the operator's name. */
#ifndef IR_OPS_TRAITS_H
#define IR_OPS_TRAITS_H

#include "libcommon/graph/graph.h"

/* A set of the traits below. They are macros because an enum has too few bits. */
typedef uint64_t ir_traits;
#define IR_TRAIT(bit) (UINT64_C(1) << (bit))

/* Each output element depends on that of input 0, and on scalars. */
#define IR_UNARY IR_TRAIT(0)
/* Elementwise over all inputs, with numpy's broadcasting. */
#define IR_BROADCASTS IR_TRAIT(1)
#define IR_ELEMENTWISE (IR_UNARY | IR_BROADCASTS)
#define IR_COMMUTES IR_TRAIT(2)
/* A network's nonlinearity: Relu, Clip, PRelu, Sigmoid, Tanh, Gelu and their like. */
#define IR_ACTIVATES IR_TRAIT(3)
/* Relu and Clip; ir_clamp_of has the bounds. */
#define IR_CLAMPS IR_TRAIT(4)
/* Equal, Less, Greater and the two OrEquals. */
#define IR_COMPARES IR_TRAIT(5)
/* Add, Sub, Sum and Mean. */
#define IR_ADDS IR_TRAIT(6)

/* The output has the bytes of input 0. */
#define IR_RESHAPES IR_TRAIT(7)
/* Outputs only copy input elements, so a grid passes through. */
#define IR_MOVES IR_TRAIT(8)
/* Concat. */
#define IR_JOINS IR_TRAIT(9)
/* Split and Slice. */
#define IR_CUTS IR_TRAIT(10)
/* Expand and Tile. */
#define IR_REPEATS IR_TRAIT(11)
/* DepthToSpace and SpaceToDepth. */
#define IR_SHUFFLES IR_TRAIT(12)
/* Gather, GatherElements and GatherND. */
#define IR_GATHERS IR_TRAIT(13)
/* ScatterElements and ScatterND. */
#define IR_SCATTERS IR_TRAIT(14)
/* Pad: it moves elements and may add a filler. */
#define IR_PADS IR_TRAIT(15)
/* Resize; ir_resize_form has its settings. */
#define IR_RESIZES IR_TRAIT(16)

/* Conv and ConvTranspose, on reals. */
#define IR_CONVOLVES IR_TRAIT(17)
/* Gemm and MatMul, on reals. */
#define IR_MULTIPLIES_MATRICES IR_TRAIT(18)
#define IR_PRODUCT (IR_CONVOLVES | IR_MULTIPLIES_MATRICES)
/* ConvInteger, MatMulInteger and the two QLinear products. */
#define IR_MULTIPLIES_CODES IR_TRAIT(19)
/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#define IR_CONVERTS_CODES IR_TRAIT(20)

/* Slides a window, which ir_window_of describes: convolutions of reals or codes, and local pools.
 */
#define IR_WINDOWED IR_TRAIT(21)
/* Spreads each input element over a window: ConvTranspose, MaxUnpool and Col2Im. */
#define IR_TRANSPOSED IR_TRAIT(22)
/* MaxPool, AveragePool, LpPool and their global forms. */
#define IR_POOLS IR_TRAIT(23)
/* A pool over the whole plane. */
#define IR_GLOBAL IR_TRAIT(24)
/* Takes `axes` as input 1, and `keepdims`. */
#define IR_REDUCES IR_TRAIT(25)
/* The pool, reduction or elementwise operator gives the mean of what it reads. */
#define IR_AVERAGES IR_TRAIT(26)
/* The same for the sum (ReduceSum), the largest and the smallest. */
#define IR_SUMS IR_TRAIT(27)
#define IR_TAKES_LARGEST IR_TRAIT(28)
#define IR_TAKES_SMALLEST IR_TRAIT(29)
#define IR_TAKES_EXTREME (IR_TAKES_LARGEST | IR_TAKES_SMALLEST)

/* Maps each line along `axis` to one as long: the softmaxes, Hardmax and LpNormalization. */
#define IR_ALONG_ROWS IR_TRAIT(30)
/* Softmax and LogSoftmax. */
#define IR_SOFTMAX_LIKE IR_TRAIT(31)
/* Batch, Group, Instance, Layer and RMS normalization, which take a scale as input 1. */
#define IR_NORMALIZES IR_TRAIT(32)
/* ArgMax, ArgMin and TopK. */
#define IR_RANKS IR_TRAIT(33)
/* RNN, GRU and every kind of LSTM. */
#define IR_RECURRENT IR_TRAIT(34)
/* Runs subgraphs: If, Loop, Scan and SequenceMap. */
#define IR_CONTROLS IR_TRAIT(35)

/* A result jumps when a real input changes a little. For a Cast, ask ir_is_discrete. */
#define IR_DISCRETE IR_TRAIT(36)
/* Scaling all of its IR_DATA inputs by one c > 0 scales the result by c, if it has no others. */
#define IR_HOMOGENEOUS IR_TRAIT(37)
/* Input 0 is N x C x spatial axes by the operator's own definition. */
#define IR_CHANNELS_FIRST IR_TRAIT(38)
/* Never folded or merged. */
#define IR_RANDOM IR_TRAIT(39)
/* Runs on inputs that have no data. */
#define IR_READS_ONLY_SHAPE IR_TRAIT(40)

/* Whether it has any of them, and all of them. Like all here, they take NULL and carried nodes. */
bool ir_has_trait(const struct ir_node *node, ir_traits traits);
bool ir_has_all_traits(const struct ir_node *node, ir_traits traits);

/* What an input is for. A row spells its inputs with these letters, the last serving the rest. */
enum ir_input_role {
    IR_DATA = 'd',
    IR_WEIGHTS = 'w', /* or a normalization's scale and statistics; they need not be constant */
    IR_BIAS = 'b',
    IR_LEVEL = 'l', /* a number in the data's own unit: a bound, a filler, a threshold */
    IR_INDICES = 'i', /* or a condition: it says which elements */
    IR_GEOMETRY = 'g', /* a shape, axes, pads, scales, a count */
    IR_GRID = 'q', /* a scale or zero point */
};

enum ir_input_role ir_role_of_input(const struct ir_node *node, int index);

/* A convolution of reals that is not transposed, and one that is. */
bool ir_is_convolution(const struct ir_node *node);
bool ir_is_transposed_convolution(const struct ir_node *node);
/* A softmax that is not the logarithmic one. */
bool ir_is_softmax(const struct ir_node *node);
/* IR_DISCRETE, or a cast of reals to integers or booleans. */
bool ir_is_discrete(const struct ir_node *node);
/* Every output element is a copy of one of input 0, so the node works as well on its codes. */
bool ir_moves_first_input(const struct ir_node *node);
/* False unless the operator's results lie between two finite bounds, whatever it is given. */
bool ir_result_bounds(const struct ir_node *node, float *low, float *high);

#endif
