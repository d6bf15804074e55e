#include "lib/internal.h"

_Static_assert((int)TRKMPI_FAILED == TRK_FAILED && (int)TRKMPI_USAGE == TRK_USAGE, "statuses pass through unchanged");

trk_error *lib_error(void)
{
    static _Thread_local trk_error error;
    return &error;
}

const char *trkmpi_last_error(void)
{
    return lib_error()->message;
}

trk_status lib_check_type(const char *column, trkmpi_type actual, trkmpi_type named)
{
    static const char *const names[] = {[TRKMPI_UINT8] = "TRKMPI_UINT8",
                                        [TRKMPI_UINT16] = "TRKMPI_UINT16",
                                        [TRKMPI_UINT32] = "TRKMPI_UINT32",
                                        [TRKMPI_UINT64] = "TRKMPI_UINT64",
                                        [TRKMPI_FLOAT32] = "TRKMPI_FLOAT32"};
    return named == actual ? TRK_OK : trk_misuse(lib_error(), "the type of %s is %s", column, names[actual]);
}
