#include "model/numbers.h"

#include <math.h>
#include <stdlib.h>

int numbers_read(const char *text, char separator, double *numbers, int capacity)
{
    for (int count = 0;; count++) {
        char *end = NULL;
        const double number = strtod(text, &end);
        if (end == text || !isfinite(number) || (*end != separator && *end != '\0'))
            return 0;
        if (count < capacity)
            numbers[count] = number;
        if (*end == '\0')
            return count + 1;
        text = end + 1;
    }
}
