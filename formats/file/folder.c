/* Folders whose files appear together or not at all. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "formats/file/output.h"

/* Has a line "OWNER NAME" for each file that irpipe wrote, and so may replace or remove. */
static const char inventory_name[] = ".irpipe-files";

struct entry {
    const char *owner, *name;
};

typedef IR_LIST(struct entry) entry_list;

static const char *inside(struct ir_folder *folder, const char *directory, const char *name)
{
    return ir_format(&folder->arena, "%s/%s", directory, name);
}

bool ir_folder_open(
    struct ir_folder *folder, const char *path, const char *owner, struct ir_error *error)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    *folder = (struct ir_folder){.owner = owner};
    folder->path = ir_substring(&folder->arena, path, length);
    /* Inside a folder that exists, since its parent may be another file system or read-only. */
    folder->staging = ir_temporary_beside(&folder->arena,
        access(folder->path, F_OK) == 0 ? inside(folder, folder->path, ".irpipe") : folder->path);
    if (mkdir(folder->staging, 0777) == 0)
        return true;
    ir_cannot_write(error, path);
    ir_arena_clear(&folder->arena);
    folder->staging = NULL;
    return false;
}

static bool is_new(const struct ir_folder *folder, const char *name)
{
    return ir_names_get(&folder->is_named, name) != NULL;
}

const char *ir_folder_file(struct ir_folder *folder, const char *name)
{
    const char *path = inside(folder, folder->staging, name);

    if (!is_new(folder, name)) {
        char *copy = ir_string(&folder->arena, name);

        IR_PUSH(&folder->arena, folder->names, copy);
        ir_names_put(&folder->arena, &folder->is_named, copy, copy);
        ir_remove_if_abandoned(path);
    }
    return path;
}

static entry_list read_inventory(struct ir_folder *folder)
{
    entry_list entries = {0};
    struct ir_error ignored = {0};
    struct ir_bytes bytes;

    if (!ir_file_load(
            &folder->arena, inside(folder, folder->path, inventory_name), &bytes, &ignored))
        return entries;

    char *rest = ir_substring(&folder->arena, (const char *)bytes.data, bytes.size);
    for (char *line = NULL; (line = strsep(&rest, "\n")) != NULL;) {
        const char *owner = strsep(&line, " ");

        if (line != NULL && strchr(line, '/') == NULL)
            IR_PUSH(&folder->arena, entries, (struct entry){owner, line});
    }
    return entries;
}

static bool write_inventory(struct ir_folder *folder, entry_list old, struct ir_error *error)
{
    struct ir_output output;

    if (!ir_output_open(&output, ir_folder_file(folder, inventory_name), error))
        return false;
    IR_EACH (entry, old)
        if (strcmp(entry->owner, folder->owner) != 0 && !is_new(folder, entry->name))
            fprintf(output.stream, "%s %s\n", entry->owner, entry->name);
    IR_EACH (name, folder->names)
        fprintf(output.stream, "%s %s\n", folder->owner, *name);
    return ir_output_close(&output, true, error);
}

static bool move_file(struct ir_folder *folder, const char *name, struct ir_error *error)
{
    const char *path = inside(folder, folder->path, name);

    return rename(inside(folder, folder->staging, name), path) == 0 || ir_cannot_write(error, path);
}

/*
 * The old files go first, and the inventory comes ahead of the new ones. So even SIGKILL leaves the
 * files of one run only, and none that the next run would take for the user's.
 */
static bool replace_files(struct ir_folder *folder, entry_list old, struct ir_error *error)
{
    IR_EACH (entry, old)
        if ((strcmp(entry->owner, folder->owner) == 0 || is_new(folder, entry->name))
            && strcmp(entry->name, inventory_name) != 0)
            unlink(inside(folder, folder->path, entry->name));
    if (!move_file(folder, inventory_name, error))
        return false;
    IR_EACH (name, folder->names)
        if (strcmp(*name, inventory_name) != 0 && !move_file(folder, *name, error))
            return false;
    return true;
}

static bool move_in(struct ir_folder *folder, entry_list old, struct ir_error *error)
{
    struct ir_names ours = {0};

    if (access(folder->path, F_OK) != 0)
        return rename(folder->staging, folder->path) == 0 || ir_cannot_write(error, folder->path);
    IR_EACH (entry, old)
        ir_names_put(&folder->arena, &ours, entry->name, entry);
    IR_EACH (name, folder->names)
        if (ir_names_get(&ours, *name) == NULL
            && access(inside(folder, folder->path, *name), F_OK) == 0)
            return ir_fail_at(error, inside(folder, folder->path, *name),
                "move that file away, or choose another folder",
                "irpipe did not write this file, so it will not replace it");
    ir_hold_signals();

    bool ok = replace_files(folder, old, error);

    ir_release_signals();
    return ok;
}

/* The user never sees the staging folder, so a failure in it names the file's real place. */
static void hide_staging(struct ir_folder *folder, struct ir_error *error)
{
    size_t length = strlen(folder->staging);

    if (strncmp(error->where, folder->staging, length) == 0)
        snprintf(error->where, sizeof error->where, "%s%s", folder->path,
            ir_string(&folder->arena, error->where + length));
}

bool ir_folder_close(struct ir_folder *folder, bool keep, struct ir_error *error)
{
    if (folder->staging == NULL)
        return false;
    entry_list old = read_inventory(folder);
    bool ok = keep && write_inventory(folder, old, error) && move_in(folder, old, error);

    hide_staging(folder, error);
    IR_EACH (name, folder->names)
        unlink(inside(folder, folder->staging, *name));
    rmdir(folder->staging);
    ir_arena_clear(&folder->arena);
    *folder = (struct ir_folder){0};
    return ok;
}
