#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Copies the payload to out, which holds cap bytes, and returns its length, which may be 0." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {0, 0};
    uint8_t out[16];
    assert(wire_unframe(frame, sizeof frame, out, 0) == 0);
    return 0;
}
