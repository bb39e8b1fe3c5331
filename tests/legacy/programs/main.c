#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    work(atoi(argv[1]));
}
