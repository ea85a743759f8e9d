#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Compares two MAJOR.MINOR.PATCH versions by number. Returns -1, 0 or 1." (include/wire.h) */
int main(void)
{
    char a[] = "1.2.30", b[] = "1.12.3";
    assert(wire_version_cmp(a, b) == -1);
    return 0;
}
