/* Stands in for RCCL, of which it has the table and the way of making one collective from others.
 * With HANDS_OVER it is a program that gives the table to the profiler and then calls through it. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

typedef struct { int ranks; } Comm;
enum { INT64 = 4, FLOAT32 = 7, BFLOAT16 = 9, SUM = 0, MAX = 2, INVALID_ARGUMENT = 4 };
enum { ALL_GATHER, ALL_REDUCE, ALL_TO_ALL_V = 3, REDUCE = 6, SEND = 9, GROUP_START = 13, COMM_COUNT = 27, SLOTS };

static struct { size_t size; void *slots[SLOTS]; } table = {sizeof table};
#define CALL(slot, function) ((__typeof__(function) *)table.slots[slot])

int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, Comm *comm, void *stream) { return comm ? 0 : INVALID_ARGUMENT; }

#ifdef HANDS_OVER
static int all_gather(const void *in, void *out, size_t count, int type, Comm *comm, void *stream) { return 0; }
static int reduce(const void *in, void *out, size_t count, int type, int op, int root, Comm *comm, void *stream) { return 0; }
static int send(const void *in, size_t count, int type, int peer, Comm *comm, void *stream) { return 0; }
static int group_start(void) { return 0; }
static int comm_count(Comm *comm, int *count) { return *count = comm->ranks, 0; }

static int all_to_all_v(const void *in, const size_t *counts, const size_t *places, void *out, const size_t *out_counts,
                        const size_t *out_places, int type, Comm *comm, void *stream) {
    for (int rank = 0; rank < comm->ranks; rank++) CALL(SEND, send)(in, counts[rank], type, rank, comm, stream);
    return 0;
}

int main(void) {
    table.slots[ALL_GATHER] = all_gather, table.slots[ALL_REDUCE] = ncclAllReduce, table.slots[ALL_TO_ALL_V] = all_to_all_v;
    table.slots[REDUCE] = reduce, table.slots[SEND] = send, table.slots[GROUP_START] = group_start, table.slots[COMM_COUNT] = comm_count;
    int (*set_api_table)(const char *, uint64_t, uint64_t, void **, uint64_t) = dlsym(NULL, "rocprofiler_set_api_table");
    if (set_api_table("rccl", 22203, 0, &(void *){&table}, 1)) return 1;

    Comm comm = {3};
    const size_t counts[] = {1, 20, 300};
    CALL(GROUP_START, group_start)();
    CALL(ALL_REDUCE, ncclAllReduce)(NULL, NULL, 3000000000, FLOAT32, SUM, &comm, NULL);
    CALL(ALL_GATHER, all_gather)(NULL, NULL, 512, BFLOAT16, &comm, NULL);
    CALL(REDUCE, reduce)(NULL, NULL, 2, INT64, MAX, 1, &comm, NULL);
    CALL(ALL_TO_ALL_V, all_to_all_v)(NULL, counts, NULL, NULL, NULL, NULL, FLOAT32, &comm, NULL);
    CALL(SEND, send)(NULL, 5, INT64, 2, &comm, NULL);
    return CALL(ALL_REDUCE, ncclAllReduce)(NULL, NULL, 7, 99, 1000, NULL, NULL) != INVALID_ARGUMENT;
}
#endif
