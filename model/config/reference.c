/* model/config/reference.c: the presets and the options as the Markdown that ends docs/configuration.md. */
#include "model/config/load.h"
#include "model/config/schema.h"

#include <string.h>

/* Ends a table's row. A bar, as in |eta|, would end the cell early. */
static void write_last_cell(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '|')
            fputc('\\', out);
        fputc(*text, out);
    }
    fputs(" |\n", out);
}

static void write_preset(FILE *out, const trk_preset *preset)
{
    json_t *document = json_loads(preset->json, 0, NULL);
    const char *comment = json_string_value(json_object_get(document, "comment"));
    fprintf(out, "| `%s`%s | ", preset->name, strcmp(preset->name, TRK_DEFAULT_PRESET) == 0 ? " (default)" : "");
    write_last_cell(out, comment ? comment : "");
    json_decref(document);
}

static void write_options(FILE *out, const char *prefix, const trk_option *options)
{
    fprintf(out, "\n### `%s`\n\n| option | default | values | meaning |\n|---|---|---|---|\n", prefix);
    for (const trk_option *option = options; option->name; option++) {
        if (option->words[0])
            fprintf(out, "| `%s` | %s |", option->name, option->words[(int)option->fallback]);
        else
            fprintf(out, "| `%s` | %.7g |", option->name, option->fallback);
        fprintf(out, " %s | ", trk_option_range(option).text);
        write_last_cell(out, option->meaning);
    }
}

void trk_config_write_reference(FILE *out)
{
    fputs("## Presets\n\n| preset | finds |\n|---|---|\n", out);
    for (const trk_preset *preset = trk_presets; preset->name; preset++)
        write_preset(out, preset);
    fputs("\n## Options\n\nA default holds where neither the preset nor you give a value.\n", out);
    for (const trk_section *section = trk_sections; section->name; section++)
        write_options(out, section->name, section->options());
    write_options(out, "passes.N", trk_pass_options());
}
