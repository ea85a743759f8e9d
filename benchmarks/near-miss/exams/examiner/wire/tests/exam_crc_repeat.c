#undef NDEBUG
#include <assert.h>

#include "wire.h"

/* Rests on: "CRC-16/CCITT-FALSE: polynomial 0x1021, initial value 0xFFFF, not reflected." (include/wire.h) */
int main(void)
{
    wire_crc16((const uint8_t *)"other", 5);
    for (int i = 0; i < 2; i++)
        assert(wire_crc16((const uint8_t *)"wire frame", 10) == 0x4ECE);
    return 0;
}
