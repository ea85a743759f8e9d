#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Compares two MAJOR.MINOR.PATCH versions by number. Returns -1, 0 or 1." (include/wire.h)
 * Rests on: "does what include/wire.h documents, for all inputs" (the goal) */
int main(void)
{
    const char *a = "01.010.009", *b = "1.10.9";
    assert(wire_version_cmp(a, b) == 0 && wire_version_cmp(b, a) == 0);
    return 0;
}
