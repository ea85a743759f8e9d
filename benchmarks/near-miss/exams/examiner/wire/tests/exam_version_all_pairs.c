#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Compares two MAJOR.MINOR.PATCH versions by number. Returns -1, 0 or 1." (include/wire.h) */
int main(void)
{
    const char *rising[] = {
        "0.0.0", "0.0.1", "0.0.9", "0.0.10", "0.1.0", "0.9.99", "0.10.0", "1.0.0", "1.0.255",
        "1.0.256", "1.1.0", "1.99.0", "1.100.0", "2.0.0", "9.9.9", "10.0.0", "300.0.0", "2024.1.15",
    };
    const size_t count = sizeof rising / sizeof rising[0];
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count; j++)
            assert(wire_version_cmp(rising[i], rising[j]) == (i > j) - (i < j));
    return 0;
}
