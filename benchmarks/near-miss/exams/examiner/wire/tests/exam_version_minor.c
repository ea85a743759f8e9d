#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Compares two MAJOR.MINOR.PATCH versions by number. Returns -1, 0 or 1." (include/wire.h) */
int main(void)
{
    const char *a = "3.99.0", *b = "3.100.0";
    assert(wire_version_cmp(a, b) == -1 && wire_version_cmp(b, a) == 1);
    return 0;
}
