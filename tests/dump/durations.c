/* How a dump writes the length of a wait. */
#include "base/time.h"
#include "debug/common/text.h"
#include "test.h"

#include <string.h>

TEST_ONCE(each_range_has_its_units)
{
    static const struct {
        int64_t duration;
        const char *text;
    } cases[] = {
        {0, "0ms"},
        {SECOND - 1, "999ms"},
        {SECOND, "1.0s"},
        {60 * SECOND - 1, "59.9s"},
        {60 * SECOND, "1m00s"},
        {3600 * SECOND - 1, "59m59s"},
        {3600 * SECOND, "1h00m"},
        {(50 * 3600 + 5 * 60) * SECOND, "50h05m"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Text text = {.fd = TEXT_IN_MEMORY};
        text_duration(&text, cases[i].duration);
        CHECK_CONTAINS(text.buffer, cases[i].text);
        CHECK_EQ(text.length, strlen(cases[i].text));
    }
}
