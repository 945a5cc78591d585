// Atomicity holds when some origins map the target and others reach it over the network.
// ranks: 4
// halyard: it chooses transports
#include "contention.h"

int main(void) {
    const char *network = strstr(getenv("HALYARD_BTL"), "verbs") ? "verbs" : "tcp";
    char transports[32];
    snprintf(transports, sizeof transports, "self,%s%s", atoi(getenv("PMI_RANK")) < 2 ? "shm," : "", network);
    setenv("HALYARD_BTL", transports, 1);
    begin();
    compete(40);
    return end();
}
