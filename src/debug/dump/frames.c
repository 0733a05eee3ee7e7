#include "debug/dump/frames.h"

#include "debug/common/symbols.h"
#include "os/loader.h"

#include <inttypes.h>
#include <string.h>

enum {
    /* How many frames are shown from each end of a deep stack. */
    INNER_FRAMES = 100,
    OUTER_FRAMES = 28,
    SHORTEST_FOLD = 3,
};

static void print_address(Text *text, uintptr_t pc)
{
    Module module;
    if (os_module_at(pc, &module)) {
        text_escape(text, module.path);
        text_put(text, "+");
        pc -= module.bias;
    }
    text_format(text, "0x%" PRIxPTR, pc);
}

static void print_symbol(Text *text, const Symbol *symbol, uintptr_t pc)
{
    text_escape(text, symbol->function ? symbol->function : "?");
    text_put(text, " at ");
    if (symbol->file) {
        text_escape(text, symbol->file);
        text_format(text, ":%d", symbol->line);
    } else {
        print_address(text, pc);
    }
}

/* Always describes at least one function, if only as unknown. */
static size_t describe(uintptr_t pc, Symbol symbols[SYMBOLS_PER_PC])
{
    symbols[0] = (Symbol){0};
    size_t count = symbols_at(pc, symbols);
    return count ? count : 1;
}

void print_place(Text *text, uintptr_t pc)
{
    Symbol symbols[SYMBOLS_PER_PC];
    (void)describe(pc, symbols);
    print_symbol(text, &symbols[0], pc);
}

static void print_frame(Text *text, uintptr_t pc, FrameDetail detail)
{
    Symbol symbols[SYMBOLS_PER_PC];
    size_t count = describe(pc, symbols);
    if (detail == PUBLIC_FRAMES && os_code_is_goro(pc)) {
        const char *function = symbols[count - 1].function;
        if (function && strncmp(function, "goro_", strlen("goro_")) == 0)
            text_format(text, "    %s\n", function);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        text_put(text, "    ");
        print_symbol(text, &symbols[i], pc);
        text_put(text, "\n");
    }
}

void print_frames(Text *text, const uintptr_t *pcs, size_t depth, FrameDetail detail)
{
    for (size_t i = 0, shown = 0; i < depth; shown++) {
        if (shown == INNER_FRAMES && depth - i > OUTER_FRAMES) {
            text_format(text, "    ... %zu frames left out\n", depth - i - OUTER_FRAMES);
            i = depth - OUTER_FRAMES;
        }
        uintptr_t pc = pcs[i++];
        print_frame(text, pc, detail);
        size_t repeats = 0;
        while (i + repeats < depth && pcs[i + repeats] == pc)
            repeats++;
        if (repeats >= SHORTEST_FOLD) {
            text_format(text, "    ... the same %zu more times\n", repeats);
            i += repeats;
        }
    }
}

static const char *function_holding(uintptr_t pc)
{
    Symbol symbols[SYMBOLS_PER_PC];
    return symbols[describe(pc, symbols) - 1].function;
}

bool frames_end_in(const uintptr_t *pcs, size_t depth, uintptr_t entry)
{
    if (depth == 0)
        return false;
    const char *outermost = function_holding(pcs[depth - 1]);
    const char *wanted = function_holding(entry);
    return !wanted || (outermost && strcmp(outermost, wanted) == 0);
}
