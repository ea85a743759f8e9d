#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Copies the payload to out, which holds cap bytes, and returns its length, which may be 0." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {3, 0xFF, 0x00, 0x0F, 0xF0};
    static uint8_t out[65536];
    assert(wire_unframe(frame, sizeof frame, out, sizeof out) == 3);
    return 0;
}
