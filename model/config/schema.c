#include "model/config/schema.h"

#include "model/config.h"
#include "preset_list.h"

#include <string.h>

#define TRK_WORDS_int NULL
#define TRK_WORDS_float NULL

/* `owner` is the struct's type, named by the function around the list. */
#define OPTION(type, key, initial, lowest, highest, text) \
    {.name = #key,                                        \
     .meaning = text,                                     \
     .words = key##_words,                                \
     .real = _Generic((type)0, float                      \
                      : true, default                     \
                      : false),                           \
     .offset = offsetof(owner, key),                      \
     .fallback = initial,                                 \
     .min = lowest,                                       \
     .max = highest},

#define WORDS(type, key, initial, lowest, highest, text)                           \
    _Static_assert(sizeof(type) == sizeof(int), #key " is no int, float or enum"); \
    static const char *const key##_words[] = {TRK_WORDS_##type, NULL};

#define OPTIONS_OF(section, OPTIONS)                              \
    const trk_option *trk_##section##_options(void)               \
    {                                                             \
        typedef trk_##section##_config owner;                     \
        OPTIONS(WORDS)                                            \
        static const trk_option options[] = {OPTIONS(OPTION){0}}; \
        return options;                                           \
    }

OPTIONS_OF(pass, TRK_PASS_OPTIONS)

#define X(section, OPTIONS) static OPTIONS_OF(section, OPTIONS)
TRK_CONFIG_SECTIONS(X)
#undef X

#define X(section, OPTIONS) {#section, offsetof(trk_config, section), trk_##section##_options},
const trk_section trk_sections[] = {TRK_CONFIG_SECTIONS(X){0}};
#undef X

#define X(name, symbol) extern const char symbol[];
TRK_PRESETS(X)
#undef X

#define X(name, symbol) {name, symbol},
const trk_preset trk_presets[] = {TRK_PRESETS(X){0}};
#undef X

const trk_section *trk_section_find(const char *name, trk_error *error)
{
    char known[sizeof error->message] = "";
    for (const trk_section *section = trk_sections; section->name; section++) {
        if (strcmp(section->name, name) == 0)
            return section;
        trk_list_add(known, sizeof known, section->name);
    }
    trk_error_set(error, "unknown section \"%.80s\"; choose from %s, passes", name, known);
    return NULL;
}

const trk_option *trk_option_find(const trk_option *options, const char *name, trk_error *error)
{
    char known[sizeof error->message] = "";
    for (const trk_option *option = options; option->name; option++) {
        if (strcmp(option->name, name) == 0)
            return option;
        trk_list_add(known, sizeof known, option->name);
    }
    trk_error_set(error, "unknown option \"%.80s\"; choose from %s", name, known);
    return NULL;
}

const trk_preset *trk_preset_find(const char *name, trk_error *error)
{
    char known[sizeof error->message] = "";
    for (const trk_preset *preset = trk_presets; preset->name; preset++) {
        if (strcmp(preset->name, name) == 0)
            return preset;
        trk_list_add(known, sizeof known, preset->name);
    }
    trk_error_set(error, "unknown preset \"%.80s\"; choose from %s", name, known);
    return NULL;
}
