// An instrumented program that runs a shell command, which inherits the client's sockets.
// Usage: parent COMMAND [IGNORED...]
#include <cstdlib>
#include <unistd.h>

#include <tracy/Tracy.hpp>

int main(int argc, char** argv) {
    while (!TracyIsConnected) usleep(1000);
    ZoneScopedN("parent");
    return argc < 2 || system(argv[1]) != 0;
}
