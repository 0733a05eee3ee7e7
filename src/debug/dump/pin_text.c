#include "debug/dump/pin_text.h"

#include "os/loader.h"

#include <string.h>

void text_pin(Text *text, PinReason reason, uintptr_t pc)
{
    static const char *const causes[] = {
        [PIN_REQUESTED] = "its own request",      [PIN_LOCK] = "a pthread or FILE lock",
        [PIN_CALLBACK] = "a callback from ",      [PIN_UNKNOWN_CODE] = "a first wait in ",
        [PIN_EXCEPTIONS] = "the C++ runtime of ",
    };
    Module module;
    text_put(text, "pinned by ");
    if (pc && !os_module_at(pc, &module)) {
        text_put(text, "a callback from generated code");
        return;
    }
    text_put(text, causes[reason]);
    if (pc) {
        const char *slash = strrchr(module.path, '/');
        text_escape(text, slash ? slash + 1 : module.path);
    }
}
