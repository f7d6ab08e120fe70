#include "fusion/fuse/group.h"

bool pack_has_buffer(const Pack *pack, const Buffer *buffer) {
    EACH(Buffer *, own, pack->buffers)
        if (*own == buffer)
            return true;
    return false;
}

void pack_add(Arena *arena, Pack *pack, Chain *chain) {
    chain->pack = pack;
    PUSH(arena, pack->chains, chain);
    EACH(Buffer *, buffer, chain->estimate.buffers)
        if (!pack_has_buffer(pack, *buffer))
            PUSH(arena, pack->buffers, *buffer);
}
