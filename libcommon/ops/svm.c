/* Support vector machines. Without support vectors, the coefficients are a linear model's. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "libcommon/ops/families.h"
#include "libcommon/ops/ml.h"

enum kernel { LINEAR, POLYNOMIAL, RADIAL, SIGMOID };

struct machine {
    int kernel, transform;
    double gamma, offset, degree;
    int64_t rows, features, classes, pairs;
    int64_t vector_count; /* 0 for a linear model */
    const int64_t *per_class;
    const float *vectors, *coefficients, *rho, *slopes, *intercepts; /* the last two may be NULL */
};

static bool is_classifier(const struct ir_call *call)
{
    return strcmp(call->node->op_type, "SVMClassifier") == 0;
}

/* Exactly `count` floats, unless that is not known yet. */
static bool read_floats(
    const struct ir_call *call, const char *name, int64_t count, const float **list)
{
    int given;

    *list = ir_attr_floats(call->node, name, &given);
    return count == IR_UNKNOWN || given == count
        || IR_INVALID(call, "%s has %d entries; it must have %" PRId64, name, given, count);
}

static bool count_vectors(const struct ir_call *call, struct machine *m)
{
    struct ir_tensor labels;
    int count;

    m->classes = m->pairs = 1;
    if (!is_classifier(call)) {
        m->vector_count = ir_get_int(call->node, "n_supports");
        return ir_check_range(call, "n_supports", m->vector_count, 0, INT32_MAX);
    }
    if (!ir_read_labels(call, &labels))
        return false;
    m->classes = labels.shape.dims[0];
    m->per_class = ir_attr_ints(call->node, "vectors_per_class", &count);
    for (int i = 0; i < count; i++) {
        if (!ir_check_range(call, "vectors_per_class", m->per_class[i], 0, INT32_MAX))
            return false;
        m->vector_count += m->per_class[i];
    }
    if (m->vector_count > 0)
        m->pairs = m->classes * (m->classes - 1) / 2;
    return m->vector_count == 0
        || (ir_check_range(call, "the number of classes", m->classes, 2, UINT16_MAX)
            && ir_check_range(
                call, "the length of vectors_per_class", count, m->classes, m->classes));
}

static bool read_machine(const struct ir_call *call, struct machine *m)
{
    struct ir_shape table;
    int count;
    const float *parameters = ir_attr_floats(call->node, "kernel_params", &count);

    *m = (struct machine){.gamma = count > 0 ? parameters[0] : 0,
        .offset = count > 1 ? parameters[1] : 0,
        .degree = count > 2 ? parameters[2] : 0};
    if (!ir_table_shape(call, &table) || !count_vectors(call, m)
        || !ir_read_transform(call, &m->transform))
        return false;
    m->kernel = ir_get_choice(call->node, "kernel_type");
    m->rows = table.dims[0];
    m->features = table.dims[1];
    m->rho = ir_attr_floats(call->node, "rho", &count);
    if (!ir_check_range(call, "the length of rho", count, m->pairs, INT32_MAX))
        return false;
    if (m->vector_count == 0) {
        m->kernel = LINEAR;
        return read_floats(
            call, "coefficients", ir_dim_multiply(m->classes, m->features), &m->vectors);
    }
    ir_attr_floats(call->node, "prob_a", &count);
    return read_floats(
               call, "support_vectors", ir_dim_multiply(m->vector_count, m->features), &m->vectors)
        && read_floats(call, "coefficients",
            ir_dim_multiply(m->vector_count, IR_MAX(m->classes - 1, 1)), &m->coefficients)
        && (count == 0
            || (read_floats(call, "prob_a", m->pairs, &m->slopes)
                && read_floats(call, "prob_b", m->pairs, &m->intercepts)));
}

static int64_t score_count(const struct machine *m)
{
    return m->vector_count > 0 && m->slopes == NULL && m->classes > 2 ? m->pairs : m->classes;
}

static bool infer_svm(struct ir_call *call)
{
    struct machine m;

    if (!read_machine(call, &m))
        return false;
    return is_classifier(call) ? ir_yield_classes(call, score_count(&m))
                               : ir_yield(call, 0, IR_F32, IR_SHAPE(m.rows, 1));
}

static double kernel_of(const struct machine *m, const double *row, const float *vector)
{
    double sum = 0;

    for (int64_t i = 0; i < m->features; i++)
        sum +=
            m->kernel == RADIAL ? (row[i] - vector[i]) * (row[i] - vector[i]) : row[i] * vector[i];
    if (m->kernel == RADIAL)
        return exp(-m->gamma * sum);
    if (m->kernel == POLYNOMIAL)
        return pow(m->gamma * sum + m->offset, m->degree);
    return m->kernel == SIGMOID ? tanh(m->gamma * sum + m->offset) : sum;
}

static double dot(const float *coefficients, const double *kernels, int64_t first, int64_t count)
{
    double sum = 0;

    for (int64_t i = first; i < first + count; i++)
        sum += coefficients[i] * kernels[i];
    return sum;
}

/* The decision of each pair of classes, and each class's wins. */
static void hold_contests(
    const struct machine *m, const double *kernels, double *margins, double *wins)
{
    memset(wins, 0, m->classes * sizeof *wins);
    for (int64_t a = 0, pair = 0, a_first = 0; a < m->classes; a_first += m->per_class[a++]) {
        int64_t b_first = a_first + m->per_class[a];

        for (int64_t b = a + 1; b < m->classes; b_first += m->per_class[b++], pair++) {
            margins[pair] = m->rho[pair]
                + dot(
                    m->coefficients + (b - 1) * m->vector_count, kernels, a_first, m->per_class[a])
                + dot(m->coefficients + a * m->vector_count, kernels, b_first, m->per_class[b]);
            wins[margins[pair] > 0 ? a : b]++;
        }
    }
}

/* The quadratic form whose minimum over the simplex agrees best with the pairs' probabilities. */
static void pairwise_form(const struct machine *m, const double *margins, double *form)
{
    const double least = 1e-7;
    int64_t k = m->classes;

    memset(form, 0, k * k * sizeof *form);
    for (int64_t a = 0, pair = 0; a < k; a++) {
        for (int64_t b = a + 1; b < k; b++, pair++) {
            double odds = exp(margins[pair] * m->slopes[pair] + m->intercepts[pair]);
            double a_wins = fmin(fmax(1 / (1 + odds), least), 1 - least), b_wins = 1 - a_wins;

            form[a * k + a] += b_wins * b_wins;
            form[b * k + b] += a_wins * a_wins;
            form[a * k + b] = form[b * k + a] = -a_wins * b_wins;
        }
    }
}

/* Returns the form's value at `p`, and leaves its product with `p` in `gradient`. */
static double evaluate_form(int64_t k, const double *form, const double *p, double *gradient)
{
    double value = 0;

    for (int64_t a = 0; a < k; a++) {
        gradient[a] = 0;
        for (int64_t b = 0; b < k; b++)
            gradient[a] += form[a * k + b] * p[b];
        value += p[a] * gradient[a];
    }
    return value;
}

/* Wu, Lin and Weng's coupling, stopped where LIBSVM stops it so that the results agree. */
static void couple(int64_t k, const double *form, double *gradient, double *p)
{
    for (int64_t a = 0; a < k; a++)
        p[a] = 1 / (double)k;
    for (int64_t round = 0; round < IR_MAX(k, 100); round++) {
        double value = evaluate_form(k, form, p, gradient), worst = 0;

        for (int64_t a = 0; a < k; a++)
            worst = fmax(worst, fabs(gradient[a] - value));
        if (worst < 0.005 / (double)k)
            return;
        for (int64_t a = 0; a < k; a++) {
            double step = (value - gradient[a]) / form[a * k + a];

            p[a] += step;
            value = 0;
            for (int64_t b = 0; b < k; b++) {
                gradient[b] = (gradient[b] + step * form[a * k + b]) / (1 + step);
                p[b] /= 1 + step;
                value += p[b] * gradient[b];
            }
        }
    }
}

/* `work` holds classes * (classes + 1) reals. Returns the label's index. */
static int64_t classify(
    const struct machine *m, const double *kernels, double *work, double *scores)
{
    if (m->vector_count == 0) {
        for (int64_t i = 0; i < m->classes; i++)
            scores[i] = kernels[i] + m->rho[0];
        memcpy(work, scores, m->classes * sizeof *work);
    } else {
        hold_contests(m, kernels, scores, work);
    }
    int64_t label = ir_first_largest(work, m->classes);

    if (m->slopes != NULL) {
        pairwise_form(m, scores, work + m->classes);
        couple(m->classes, work + m->classes, work, scores);
    } else if (m->vector_count > 0 && m->classes == 2) {
        scores[1] = scores[0];
        scores[0] = (m->transform != IR_AS_IS) - scores[1];
        return label;
    }
    ir_transform_scores(m->transform, scores, score_count(m));
    return label;
}

static bool run_svm(struct ir_call *call)
{
    struct machine m;

    if (!read_machine(call, &m))
        return false;
    int64_t vectors = m.vector_count > 0 ? m.vector_count : m.classes;
    double *row = IR_SCRATCH(call, double, m.features),
           *kernels = IR_SCRATCH(call, double, vectors);
    double *scores = IR_SCRATCH(call, double, m.pairs + m.classes);
    double *work = IR_SCRATCH(call, double, m.classes + 2 * m.pairs + m.classes);

    if (row == NULL || kernels == NULL || scores == NULL || work == NULL)
        return false;
    for (int64_t i = 0; i < m.rows; i++) {
        ir_load_reals(call->inputs[0], IR_RUN_OF(i * m.features, m.features), row);
        for (int64_t v = 0; v < vectors; v++)
            kernels[v] = m.features > 0 ? kernel_of(&m, row, m.vectors + v * m.features) : 0;
        if (is_classifier(call)) {
            ir_store_class(call, i, classify(&m, kernels, work, scores), scores);
            continue;
        }
        double score =
            m.rho[0] + (m.vector_count > 0 ? dot(m.coefficients, kernels, 0, vectors) : kernels[0]);

        if (ir_get_flag(call->node, "one_class"))
            score = score > 0 ? 1 : -1;
        ir_transform_scores(m.transform, &score, 1);
        ir_tensor_set_real(&call->outputs[0], i, score);
    }
    return true;
}

static const struct ir_attribute_spec svm_classifier_attributes[] = {
    {"classlabels_ints", IR_ATTR_INTS}, {"classlabels_strings", IR_ATTR_STRINGS},
    {"coefficients", IR_ATTR_FLOATS}, {"kernel_params", IR_ATTR_FLOATS},
    IR_ONE_OF("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID"),
    IR_ONE_OF("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"),
    {"prob_a", IR_ATTR_FLOATS}, {"prob_b", IR_ATTR_FLOATS}, {"rho", IR_ATTR_FLOATS},
    {"support_vectors", IR_ATTR_FLOATS}, {"vectors_per_class", IR_ATTR_INTS}, {NULL}};
static const struct ir_attribute_spec svm_regressor_attributes[] = {
    {"coefficients", IR_ATTR_FLOATS}, {"kernel_params", IR_ATTR_FLOATS},
    IR_ONE_OF("kernel_type", "LINEAR", "POLY", "RBF", "SIGMOID"), IR_INT_OR("n_supports", 0),
    IR_INT_OR("one_class", 0),
    IR_ONE_OF("post_transform", "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"),
    {"rho", IR_ATTR_FLOATS}, {"support_vectors", IR_ATTR_FLOATS}, {NULL}};

/* Each row meets every support vector and then every coefficient. */
static int64_t svm_macs(const struct ir_node *node)
{
    const struct ir_shape *table = ir_input_shape(node, 0);
    int vectors, coefficients;

    ir_attr_floats(node, "support_vectors", &vectors);
    ir_attr_floats(node, "coefficients", &coefficients);
    return (table->rank == 2 ? table->dims[0] : 1) * ((int64_t)vectors + coefficients);
}

const struct ir_op ir_svm_ops[] = {
    {"SVMClassifier", IR_ML, 1, {1, 1}, IR_DISCRETE, infer_svm, run_svm, .macs = svm_macs,
        .attributes = svm_classifier_attributes},
    {"SVMRegressor", IR_ML, 1, {1, 1}, 0, infer_svm, run_svm, .macs = svm_macs,
        .attributes = svm_regressor_attributes},
    {NULL},
};
