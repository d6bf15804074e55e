#include "model/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void trk_error_set(trk_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void trk_error_prefix(trk_error *error, const char *format, ...)
{
    const trk_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    const size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %.900s", cause.message);
}

void trk_list_add(char *list, size_t capacity, const char *item)
{
    const size_t used = strlen(list);
    snprintf(list + used, capacity - used, "%s%s", used ? ", " : "", item);
}
