#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    for (int value = 0; value < 256; value++) {
        const uint8_t byte = (uint8_t)value;
        unsigned want = 0xFFFFu ^ ((unsigned)value << 8);
        for (int bit = 0; bit < 8; bit++)
            want = ((want << 1) ^ ((want & 0x8000u) ? 0x1021u : 0u)) & 0xFFFFu;
        assert(wire_crc16(&byte, 1) == want);
    }
    return 0;
}
