#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    assert(wire_crc16((const uint8_t *)"123456789", 4) == 0x5349);
    return 0;
}
