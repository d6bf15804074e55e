/* model/numbers.h: lists of numbers, as options give them. */
#pragma once

/* Returns how many finite numbers the text is, or 0 if it is no such list. Those past the capacity are only counted. */
int numbers_read(const char *text, char separator, double *numbers, int capacity);
