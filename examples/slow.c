/* The slow program of docs/walkthrough.md. It checks batches of orders against a sorted list of
 * customers, and its zones do not show which line is to blame. */
#include <stdbool.h>
#include <stdio.h>

#include <tracy/TracyC.h>

enum { CUSTOMERS = 20000, BATCHES = 100, ORDERS_IN_BATCH = 1000 };

static int customers[CUSTOMERS];

static bool is_customer(int id)
{
    int at = 0;
    while (at < CUSTOMERS && customers[at] < id)
        at++;
    return at < CUSTOMERS && customers[at] == id;
}

static int read_order(unsigned *seed)
{
    for (int i = 0; i < 200; i++)
        *seed = *seed * 1103515245 + 12345;
    return (int)(*seed >> 8) % (3 * CUSTOMERS);
}

static int check_batch(unsigned *seed)
{
    TracyCZoneN(zone, "check batch", 1);
    int known = 0;
    for (int i = 0; i < ORDERS_IN_BATCH; i++)
        known += is_customer(read_order(seed));
    TracyCZoneEnd(zone);
    return known;
}

int main(void)
{
    for (int i = 0; i < CUSTOMERS; i++)
        customers[i] = 3 * i;
    unsigned seed = 1;
    int known = 0;
    for (int i = 0; i < BATCHES; i++) {
        known += check_batch(&seed);
        TracyCFrameMark;
    }
    printf("%d orders are from customers\n", known);
    return 0;
}
