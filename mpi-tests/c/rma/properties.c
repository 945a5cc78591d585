// A window has attributes, a name, a group, hints and an error handler.
// ranks: 2
#include "rma.h"

static int deleted, handled;
static MPI_Win handled_win;

static int note_deletion(MPI_Win win, int key, void *value, void *extra) {
    (void)win, (void)key, (void)extra;
    deleted += *(int *)value;
    return MPI_SUCCESS;
}

static void note_error(MPI_Win *win, int *code, ...) { handled_win = *win, handled = class_of(*code); }

static void *attribute(MPI_Win win, int key) {
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    EXPECT_TRUE(found);
    return value;
}

static void predefined(struct window *w) {
    static const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                                  MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_DYNAMIC};
    EXPECT_TRUE(attribute(w->win, MPI_WIN_BASE) == (w->kind == DYNAMIC ? MPI_BOTTOM : w->base));
    EXPECT(*(MPI_Aint *)attribute(w->win, MPI_WIN_SIZE), w->kind == DYNAMIC ? 0 : 64 + 8 * rank);
    EXPECT(*(int *)attribute(w->win, MPI_WIN_DISP_UNIT), 1);
    EXPECT(*(int *)attribute(w->win, MPI_WIN_CREATE_FLAVOR), flavors[w->kind]);
    EXPECT(*(int *)attribute(w->win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
}

static void labels(MPI_Win win) {
    char text[MPI_MAX_OBJECT_NAME];
    int len, found, likeness;
    MPI_Group group, world;
    MPI_Info info;
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, text, &len);
    EXPECT_TEXT(text, "halo");
    EXPECT_TRUE(MPI_Win_f2c(MPI_Win_c2f(win)) == win);

    MPI_Win_get_group(win, &group);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_compare(group, world, &likeness);
    EXPECT(likeness, MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&world);

    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ops", "same_op");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    MPI_Info_get(info, "accumulate_ops", sizeof text - 1, text, &found);
    EXPECT_TEXT(text, "same_op");
    MPI_Info_free(&info);
}

static void handlers(MPI_Win win) {
    MPI_Errhandler handler;
    MPI_Win_get_errhandler(win, &handler);
    EXPECT_TRUE(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
    EXPECT_TRUE(handled == MPI_ERR_OTHER && handled_win == win);
    MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win);
    EXPECT(handled, MPI_ERR_RANK);
}

int main(void) {
    int key, one = 1, ten = 10;
    begin();
    return_errors();
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_deletion, &key, NULL);
    EACH_KIND(kind) {
        struct window w = open_window(kind, 64 + 8 * rank);
        predefined(&w);
        labels(w.win);
        handlers(w.win);
        deleted = 0;
        MPI_Win_set_attr(w.win, key, &one);
        MPI_Win_delete_attr(w.win, key);
        MPI_Win_set_attr(w.win, key, &ten);
        EXPECT_TRUE(attribute(w.win, key) == &ten);
        close_window(&w);
        EXPECT(deleted, 11);
    }
    MPI_Win_free_keyval(&key);
    return end();
}
