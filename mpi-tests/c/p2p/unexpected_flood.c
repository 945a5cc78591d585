// ranks: 2
// Two ranks that flood each other with short blocking sends before receiving do not block each other, and a
// message behind the flood can be received first.
#include "p2p.h"

enum { MESSAGES = 20000 };

static int bytes_of(int message) { return message % 500 == 0 ? 2000 : message % 97; }

int main(void) {
    begin();
    int peer = 1 - rank;
    for (int m = 0; m < MESSAGES; m++) send_filled(peer, m % 2, bytes_of(m), m + rank);
    notify(peer);
    await(peer);
    for (int tag = 1; tag >= 0; tag--)
        for (int m = tag; m < MESSAGES; m += 2) EXPECT_MESSAGE(peer, tag, bytes_of(m), m + peer);
    return end();
}
