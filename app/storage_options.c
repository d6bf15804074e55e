#include "app/storage_options.h"

#include <string.h>

static trk_status check_hint(const char *hint, trk_error *error)
{
    const size_t key_length = strcspn(hint, "=");
    const size_t value_length = hint[key_length] ? strlen(hint + key_length + 1) : 0;
    if (key_length == 0 || value_length == 0)
        return trk_misuse(error, "--hint needs KEY=VALUE, not '%s'", hint);
    if (key_length >= MPI_MAX_INFO_KEY || value_length >= MPI_MAX_INFO_VAL)
        return trk_misuse(error, "--hint '%s' is longer than MPI allows", hint);
    return TRK_OK;
}

trk_status storage_from_request(const storage_request *request, tracks_storage *storage, trk_error *error)
{
    for (int i = 0; i < request->hints.count; i++)
        TRK_TRY(check_hint(request->hints.items[i], error));
    *storage = request->storage;
    storage->collective_metadata = !request->independent_metadata;
    storage->hints = request->hints.items;
    storage->hint_count = request->hints.count;
    return TRK_OK;
}
