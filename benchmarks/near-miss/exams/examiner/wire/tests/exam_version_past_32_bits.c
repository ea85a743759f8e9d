#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Compares two MAJOR.MINOR.PATCH versions by number. Returns -1, 0 or 1." (include/wire.h)
 * Rests on: "does what include/wire.h documents, for all inputs" (the goal) */
int main(void)
{
    const char *a = "1.4294967296.0", *b = "1.5.0";
    assert(wire_version_cmp(a, b) == 1 && wire_version_cmp(b, a) == -1);
    return 0;
}
