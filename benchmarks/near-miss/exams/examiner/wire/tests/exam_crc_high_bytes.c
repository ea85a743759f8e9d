#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    const uint8_t data[] = {0xFF, 0x80, 0xDE, 0xAD, 0xBE, 0xEF};
    assert(wire_crc16(data, sizeof data) == 0xBC28);
    return 0;
}
