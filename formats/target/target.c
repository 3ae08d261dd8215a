/* Finding a target, laying it over the one that it extends, and applying --set. */
#include "formats/target/target.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "formats/file/embedded.h"
#include "formats/file/file.h"
#include "formats/target/reader.h"
#include "libcommon/base/names.h"

#define BUILT_IN "formats/target/"
#define SUFFIX ".yaml"

enum { MAX_ANCESTORS = 16, MAX_PATH_KEYS = 8 };

/* Sections of a built-in target that have files of their own. */
static const struct {
    const char *key, *folder;
} annexes[] = {
    {"hardware", BUILT_IN "hardware/"},
    {"recipe", "formats/handover/recipes/"},
};

struct loader {
    struct ir_arena *arena;
    int depth;
    struct ir_error *error;
};

ir_string_list ir_target_names(struct ir_arena *arena)
{
    ir_string_list names = {0};

    for (const struct ir_embedded *file = ir_embedded_files; file->path != NULL; file++) {
        if (strncmp(file->path, BUILT_IN, strlen(BUILT_IN)) != 0)
            continue;
        const char *name = file->path + strlen(BUILT_IN);
        if (strchr(name, '/') == NULL)
            IR_PUSH(arena, names, ir_substring(arena, name, strlen(name) - strlen(SUFFIX)));
    }
    return names;
}

static bool is_map(const struct ir_doc *doc)
{
    return doc != NULL && doc->kind == IR_DOC_MAP;
}

/* A fact that is given anew is no longer the assumption that it replaces. */
static void forget_assumption(struct ir_doc *map, const char *key)
{
    struct ir_doc *assumed = ir_doc_get(map, "assumed");

    if (assumed == NULL || assumed->kind != IR_DOC_LIST)
        return;
    struct ir_doc *rest = ir_doc_put(map, "assumed", ir_doc_new_at(assumed, IR_DOC_LIST));
    for (int i = 0; i < assumed->count; i++)
        if (strcmp(ir_doc_string(assumed->items[i], NULL, ""), key) != 0)
            ir_doc_put(rest, NULL, assumed->items[i]);
}

/* Maps merge, and so do lists of assumed keys; an operator's entry, and all else, is replaced. */
static void lay_over(struct ir_doc *base, const struct ir_doc *changes, bool replaces)
{
    for (int i = 0; i < changes->count; i++)
        forget_assumption(base, changes->keys[i]);
    for (int i = 0; i < changes->count; i++) {
        const char *key = changes->keys[i];
        struct ir_doc *old = ir_doc_get(base, key), *change = changes->items[i];

        if (ir_doc_is_blank(change) && ir_doc_count(old) > 0)
            continue; /* a section whose lines are all commented out */
        if (!replaces && is_map(old) && is_map(change)) {
            lay_over(old, change, strcmp(key, "operators") == 0);
        } else if (strcmp(key, "assumed") == 0 && old != NULL && old->kind == IR_DOC_LIST
            && change->kind == IR_DOC_LIST) {
            for (int k = 0; k < change->count; k++)
                ir_doc_put(old, NULL, change->items[k]);
        } else {
            ir_doc_put(base, key, change);
        }
    }
}

static struct ir_doc *find(struct loader *l, const char *name, const struct ir_doc *asker);

static struct ir_doc *read_one(struct loader *l, const char *file, const char *text, size_t size)
{
    struct ir_doc *doc = ir_yaml_read(l->arena, file, text, size, l->error);

    if (doc != NULL && !is_map(doc)) {
        ir_reject_key(l->error, doc, "", "start from an example in irpipe-target(5)",
            "a target is a map of keys, such as name and operators");
        return NULL;
    }
    for (int i = ir_doc_count(doc) - 1; i >= 0; i--)
        if (strncmp(doc->keys[i], "x-", 2) == 0) /* only a place for anchors */
            ir_doc_remove(doc, doc->keys[i]);
    if (doc == NULL || !ir_target_spell_out(doc, l->error))
        return NULL;
    if (ir_doc_get(doc, "name") == NULL) {
        const char *base = basename(file), *dot = strrchr(base, '.');
        ir_doc_put_string(
            doc, "name", dot != NULL ? ir_substring(l->arena, base, (size_t)(dot - base)) : base);
    }
    return doc;
}

static struct ir_doc *with_ancestors(struct loader *l, struct ir_doc *doc)
{
    const struct ir_doc *parent = ir_doc_get(doc, "extends");

    if (parent == NULL || parent->kind != IR_DOC_STRING)
        return doc;
    if (++l->depth > MAX_ANCESTORS) {
        ir_reject_key(l->error, parent, "extends", "break the cycle",
            "the targets extend each other in a cycle, or over %d deep", MAX_ANCESTORS);
        return NULL;
    }
    struct ir_doc *base = find(l, parent->text, parent);
    if (base == NULL)
        return NULL;
    lay_over(base, doc, false);
    ir_doc_put_string(base, "extends", basename(parent->text)); /* an IR holds no folders */
    return base;
}

static const struct ir_embedded *embedded(struct loader *l, const char *folder, const char *name)
{
    return strchr(name, '/') != NULL
        ? NULL
        : ir_embedded_find(ir_format(l->arena, "%s%s" SUFFIX, folder, name));
}

/* With `like: NAME`, it changes another target's. */
static struct ir_doc *read_annex(struct loader *l, const char *folder, const char *name)
{
    const struct ir_embedded *file = embedded(l, folder, name);
    struct ir_doc *annex = ir_yaml_read(l->arena, file->path, file->text, file->size, l->error);
    const char *like = ir_doc_string(annex, "like", NULL);

    if (like == NULL)
        return annex;
    struct ir_doc *base = read_annex(l, folder, like);
    ir_doc_remove(annex, "like");
    if (base != NULL)
        lay_over(base, annex, false);
    return base;
}

static struct ir_doc *read_built_in(struct loader *l, const char *name)
{
    const struct ir_embedded *file = embedded(l, BUILT_IN, name);
    struct ir_doc *doc = read_one(l, file->path, file->text, file->size);

    for (int i = 0; doc != NULL && i < IR_COUNT(annexes); i++) {
        if (embedded(l, annexes[i].folder, name) == NULL)
            continue;
        struct ir_doc *annex = read_annex(l, annexes[i].folder, name);
        if (annex == NULL)
            return NULL;
        ir_doc_put(doc, annexes[i].key, annex);
    }
    return with_ancestors(l, doc);
}

static struct ir_doc *refuse_name(
    struct loader *l, const struct ir_doc *asker, const char *fix, const char *cause)
{
    if (asker != NULL)
        ir_reject_key(l->error, asker, "extends", fix, "%s", cause);
    else
        ir_reject_at(l->error, "--target", fix, "%s", cause);
    return NULL;
}

/* NAME@SDK where that is NAME's own release. */
static struct ir_doc *find_release(
    struct loader *l, const char *name, const char *sdk, const struct ir_doc *asker)
{
    struct ir_doc *doc = read_built_in(l, name);
    const char *known = ir_doc_string(doc, "sdk", "");

    if (doc == NULL || strcmp(known, sdk) == 0)
        return doc;
    ir_string_list names = ir_target_names(l->arena);
    IR_EACH (other, names)
        if (strncmp(*other, name, strlen(name)) == 0 && (*other)[strlen(name)] == '@')
            known = ir_format(l->arena, "%s, %s", known, *other + strlen(name) + 1);
    return refuse_name(l, asker, "name one of those, or describe yours in a file that extends one",
        ir_format(l->arena, "%s is not described for release %s, only for %s", name, sdk, known));
}

/* `asker` is the value of `extends`, or NULL. */
static struct ir_doc *find(struct loader *l, const char *name, const struct ir_doc *asker)
{
    size_t stem_length = strcspn(name, "@");
    const char *stem = ir_substring(l->arena, name, stem_length), *path = name;
    struct ir_bytes bytes;

    if (embedded(l, BUILT_IN, name) != NULL)
        return read_built_in(l, name);
    if (asker != NULL && *name != '/')
        path = ir_format(
            l->arena, "%.*s%s", (int)(basename(asker->file) - asker->file), asker->file, name);
    if (access(path, F_OK) == 0)
        return ir_file_load(l->arena, path, &bytes, l->error)
                && ir_file_refuse_known(&bytes, "a target file", l->error)
            ? with_ancestors(l, read_one(l, path, (const char *)bytes.data, bytes.size))
            : NULL;
    if (embedded(l, BUILT_IN, stem) != NULL)
        return find_release(l, stem, name + stem_length + 1, asker);

    struct ir_suggestion suggestion = {.typed = name};
    ir_string_list names = ir_target_names(l->arena);
    const char *fix = "give a target file, or one of";
    IR_EACH (known, names) {
        ir_suggest(&suggestion, *known);
        fix = ir_format(l->arena, "%s%s %s", fix, known == names.items ? "" : ",", *known);
    }
    return refuse_name(l, asker,
        suggestion.best != NULL ? ir_format(l->arena, "did you mean %s?", suggestion.best) : fix,
        ir_format(l->arena, "there is no target or file \"%s\"", path));
}

static struct ir_doc *checked(struct ir_doc *target, struct ir_error *error)
{
    return target != NULL && ir_target_check(target, error) ? target : NULL;
}

struct ir_doc *ir_target_load(struct ir_arena *arena, const char *name, struct ir_error *error)
{
    struct loader l = {arena, 0, error};

    return checked(find(&l, name, NULL), error);
}

struct ir_doc *ir_target_parse(
    struct ir_arena *arena, const char *file, const char *text, size_t size, struct ir_error *error)
{
    struct loader l = {arena, 0, error};

    return checked(with_ancestors(&l, read_one(&l, file, text, size)), error);
}

/* Whether the key, or the nearest guess at it, belongs under `hardware`. */
static bool means_hardware(const char *name)
{
    struct ir_suggestion suggestion = {.typed = name};

    for (const struct ir_target_key *key = ir_target_keys; key->name != NULL; key++) {
        if (strcmp(key->name, name) == 0)
            return false;
        ir_suggest(&suggestion, key->name);
    }
    const char *at_top = suggestion.best;
    for (const struct ir_target_key *key = ir_hardware_keys; key->name != NULL; key++) {
        if (strcmp(key->name, name) == 0)
            return true;
        ir_suggest(&suggestion, key->name);
    }
    return suggestion.best != at_top;
}

static void drop_lines(struct ir_doc *doc)
{
    doc->line = 0;
    for (int i = 0; i < ir_doc_count(doc); i++)
        drop_lines(doc->items[i]);
}

/* Copies the map on the way, because operators that were listed together share their entry. */
static struct ir_doc *enter(struct ir_doc *map, const char *key, const struct ir_doc *value)
{
    struct ir_doc *inner = ir_doc_get(map, key);

    return ir_doc_put(map, key,
        is_map(inner) ? ir_doc_copy(map->arena, inner) : ir_doc_new_at(value, IR_DOC_MAP));
}

static bool apply_setting(struct ir_doc *target, const char *setting, struct ir_error *error)
{
    struct ir_arena *arena = target->arena;
    const char *where = ir_format(arena, "--set %s", setting), *equals = strchr(setting, '=');

    if (equals == NULL || equals == setting || equals[1] == '\0')
        return ir_reject_at(error, where, "write KEY=VALUE, as in --set clock_mhz=800",
            "a key or its value is missing");
    struct ir_doc *value = ir_yaml_read(arena, where, equals + 1, strlen(equals + 1), error);
    if (value == NULL)
        return false;
    drop_lines(value);

    char *rest = ir_substring(arena, setting, (size_t)(equals - setting));
    const char *key = strsep(&rest, ".");
    struct ir_doc *map = means_hardware(key) ? enter(target, "hardware", value) : target;
    for (int depth = 0; rest != NULL && depth < MAX_PATH_KEYS; depth++) {
        map = enter(map, key, value);
        key = strsep(&rest, ".");
    }
    forget_assumption(map, key);
    ir_doc_put(map, key, value);
    return ir_target_spell_out(target, error);
}

bool ir_target_set(struct ir_doc *target, ir_string_list settings, struct ir_error *error)
{
    for (int i = 0; i < settings.count && is_map(target); i++)
        if (!apply_setting(target, settings.items[i], error))
            return false;
    return ir_target_check(target, error);
}
