#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "Copies the payload to out, which holds cap bytes, and returns its length, which may be 0." (include/wire.h) */
int main(void)
{
    const uint8_t bad[] = {2, 9, 5, 1}, good[] = {2, 0x31, 0x42, 0x73};
    uint8_t out[8];
    wire_unframe(bad, sizeof bad, out, sizeof out);
    for (int i = 0; i < 2; i++)
        assert(wire_unframe(good, sizeof good, out, sizeof out) == 2);
    return 0;
}
