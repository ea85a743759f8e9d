#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    const uint8_t data[] = {0xFF, 0x80, 0x00, 0xDE, 0xAD, 0x00, 0x7F};
    assert(wire_crc16(data, sizeof data) == 0xFA73);
    return 0;
}
