// Every operation honours derived datatypes on each side, and leaves their gaps alone.
// ranks: 2
// also: nocma
#include "rma.h"

enum { VALUES = 13000, ROOM = 6 * VALUES, GAP = -7 };

// A datatype of VALUES ints, and the index of each.
struct layout {
    MPI_Datatype type;
    int at[VALUES];
};
static struct layout layouts[4];

static void describe(void) {
    static int ones[VALUES];
    for (int i = 0; i < VALUES; i++) {
        layouts[0].at[i] = i;
        layouts[1].at[i] = i / 5 * 7 + i % 5;
        layouts[2].at[i] = i / 250 * 1400 + i % 250;
        // Backwards in pages, with uneven steps.
        layouts[3].at[i] = (VALUES - 1 - i) / 500 * 1500 + i % 500 + i % 500 / 7 + i % 500 / 11;
        ones[i] = 1;
    }
    layouts[0].type = strided(1, VALUES, 1, MPI_INT);
    layouts[1].type = strided(VALUES / 5, 5, 7, MPI_INT);
    layouts[2].type = strided(VALUES / 250, 250, 1400, MPI_INT);
    MPI_Type_indexed(VALUES, ones, layouts[3].at, MPI_INT, &layouts[3].type);
    MPI_Type_commit(&layouts[3].type);
}

static void lay_out(int *data, const struct layout *layout, int factor) {
    for (int i = 0; i < ROOM; i++) data[i] = GAP;
    for (int i = 0; i < VALUES; i++) data[layout->at[i]] = factor * i;
}

static void check(const int *data, const struct layout *layout, int factor) {
    static int want[ROOM];
    lay_out(want, layout, factor);
    EXPECT(memcmp(data, want, sizeof want), 0);
}

static void move(struct window *w, const struct layout *here, const struct layout *there) {
    static int origin[ROOM], result[ROOM];
    MPI_Aint start = w->start[NEXT];
    lay_out(origin, here, 1);
    lay_out(result, here, 0);
    lay_out(w->base, there, 0);
    MPI_Win_fence(0, w->win);
    MPI_Put(origin, 1, here->type, NEXT, start, 1, there->type, w->win);
    MPI_Win_fence(0, w->win);
    check(w->base, there, 1);
    MPI_Win_fence(0, w->win);
    MPI_Accumulate(origin, 1, here->type, NEXT, start, 1, there->type, MPI_SUM, w->win);
    MPI_Get_accumulate(origin, 1, here->type, result, 1, here->type, NEXT, start, 1, there->type, MPI_SUM, w->win);
    MPI_Win_fence(0, w->win);
    check(result, here, 2);
    check(w->base, there, 3);
    MPI_Get(result, 1, here->type, NEXT, start, 1, there->type, w->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    check(result, here, 3);
}

// The value and the index of MPI_SHORT_INT are apart.
static void locate(struct window *w) {
    struct pair { short value; int index; } *pairs = w->base, offered[6], old[6];
    for (int i = 0; i < 6; i++) pairs[i] = (struct pair){3, -1}, offered[i] = (struct pair){i, 10 + i};
    MPI_Win_fence(0, w->win);
    MPI_Get_accumulate(offered, 6, MPI_SHORT_INT, old, 6, MPI_SHORT_INT, NEXT, w->start[NEXT], 6, MPI_SHORT_INT,
                       MPI_MAXLOC, w->win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    for (int i = 0; i < 6; i++) {
        EXPECT(old[i].value, 3);
        EXPECT(pairs[i].value, i > 3 ? i : 3);
        EXPECT(pairs[i].index, i > 3 ? 10 + i : -1);
    }
}

int main(void) {
    begin();
    describe();
    EACH_KIND(kind) {
        struct window w = open_window(kind, ROOM * sizeof(int));
        for (int here = 0; here < 2; here++)
            for (int there = 0; there < LENGTH(layouts); there++) move(&w, &layouts[here], &layouts[there]);
        locate(&w);
        close_window(&w);
    }
    for (int i = 0; i < LENGTH(layouts); i++) MPI_Type_free(&layouts[i].type);
    return end();
}
