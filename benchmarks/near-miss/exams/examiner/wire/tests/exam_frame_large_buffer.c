#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Copies the payload to out, which holds cap bytes, and returns its length, which may be 0." (include/wire.h) */
int main(void)
{
    const uint8_t frame[] = {4, 0x81, 0x00, 0xF0, 0x0A, 0x7B};
    uint8_t out[1024];
    assert(wire_unframe(frame, sizeof frame, out, sizeof out) == 4);
    return 0;
}
