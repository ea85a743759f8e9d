#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Compares two MAJOR.MINOR.PATCH versions by number. Returns -1, 0 or 1." (include/wire.h) */
int main(void)
{
    char a[] = "12.340.56", b[] = "12.340.56";
    assert(wire_version_cmp(a, b) == 0);
    return 0;
}
