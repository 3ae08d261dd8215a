#include "libcommon/quant/recording.h"

struct track {
    struct ir_tensor *results; /* by sample; NULL for a value that is not recorded */
    _Atomic int seen;
};

struct ir_recording {
    ir_sample_numbers numbers;
    struct track *tracks; /* by value id */
};

struct ir_recording *ir_recording_new(struct ir_arena *arena, const struct ir_graph *graph,
    const ir_value_list *values, ir_sample_numbers numbers)
{
    struct ir_recording recording = {numbers, IR_NEW(arena, struct track, graph->value_limit)};

    IR_EACH (value, *values) {
        int64_t elements = ir_shape_elements(&(*value)->shape);
        struct track *track = &recording.tracks[(*value)->id];

        if ((*value)->type != IR_F32 || elements <= 0)
            continue;
        track->results = IR_NEW(arena, struct ir_tensor, numbers.count);
        for (int i = 0; i < numbers.count; i++)
            track->results[i] =
                (struct ir_tensor){IR_F32, (*value)->shape, IR_NEW(arena, float, elements)};
    }
    return ir_arena_copy(arena, &recording, sizeof recording);
}

void ir_record(struct ir_recording *recording, const struct ir_observation *seen)
{
    struct track *track = &recording->tracks[seen->value->id];

    for (int i = 0; track->results != NULL && i < recording->numbers.count; i++) {
        if (recording->numbers.items[i] == seen->sample) {
            ir_observation_reals(seen, track->results[i].data);
            track->seen++;
        }
    }
}

struct ir_tensor *ir_recorded(const struct ir_recording *recording, const struct ir_value *value)
{
    return recording != NULL && recording->tracks[value->id].seen == recording->numbers.count
        ? recording->tracks[value->id].results
        : NULL;
}
