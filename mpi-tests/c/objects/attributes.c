// ranks: 2
// Attribute callbacks run when and as often as the standard says, may call MPI, and can refuse.
#include "check.h"

static int values[3], copies, deletions, refusal, live_key;
static void *deleted;

static int copy_next(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *flag) {
    EXPECT_TRUE(comm != MPI_COMM_NULL && key == live_key && extra == &copies);
    copies++;
    *(int **)copy = (int *)value + 1;
    *flag = 1;
    return refusal;
}

static int note_deletion(MPI_Comm comm, int key, void *value, void *extra) {
    int members;
    MPI_Comm_size(comm, &members);
    EXPECT_TRUE(members == size && key == live_key && extra == &copies);
    deletions++;
    deleted = value;
    return refusal;
}

static void *attribute(MPI_Comm comm, int key) {
    void *value = NULL;
    int found;
    MPI_Comm_get_attr(comm, key, &value, &found);
    return found ? value : NULL;
}

static void life_of_a_value(void) {
    int key;
    MPI_Comm comm, copy;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(copy_next, note_deletion, &key, &copies);
    live_key = key;
    EXPECT_TRUE(!attribute(comm, key));
    MPI_Comm_set_attr(comm, key, &values[2]);
    MPI_Comm_set_attr(comm, key, &values[0]);
    EXPECT_TRUE(deletions == 1 && deleted == &values[2]);
    MPI_Comm_split(comm, 0, 0, &copy);
    EXPECT_TRUE(!attribute(copy, key));
    MPI_Comm_free(&copy);
    // A nonblocking duplicate has the attributes of the moment of the call.
    MPI_Comm_idup(comm, &copy, &request);
    MPI_Comm_delete_attr(comm, key);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT_TRUE(copies == 1 && deletions == 2 && !attribute(comm, key) && attribute(copy, key) == &values[1]);
    MPI_Comm_free(&comm);
    // A freed key goes on working for the values that use it.
    MPI_Comm_free_keyval(&key);
    EXPECT(key, MPI_KEYVAL_INVALID);
    MPI_Comm_dup_with_info(copy, MPI_INFO_NULL, &comm);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
    EXPECT_TRUE(copies == 2 && deletions == 4 && deleted == &values[2]);
}

static void callbacks_that_fail(void) {
    MPI_Comm comm, copy;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_create_keyval(copy_next, note_deletion, &live_key, &copies);
    MPI_Comm_set_attr(comm, live_key, values);
    refusal = MPI_ERR_OTHER;
    EXPECT_TRUE(MPI_Comm_dup(comm, &copy) != MPI_SUCCESS);
    EXPECT_TRUE(MPI_Comm_delete_attr(comm, live_key) != MPI_SUCCESS);
    EXPECT_TRUE(attribute(comm, live_key) == values);
    refusal = MPI_SUCCESS;
    EXPECT(MPI_Comm_free(&comm), MPI_SUCCESS);
}

static int free_inner(MPI_Comm comm, int key, void *inner, void *other_key) {
    (void)key;
    MPI_Comm_delete_attr(comm, *(int *)other_key);
    return MPI_Comm_free(inner);
}

static void a_library_hides_its_communicator(void) {
    int key, shared, unshared, found;
    void *value;
    MPI_Comm comm, inner;
    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &shared, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &unshared, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, &shared);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Attr_put(comm, shared, values);
    MPI_Attr_put(comm, unshared, values);
    MPI_Comm_dup(comm, &inner);
    MPI_Attr_get(inner, shared, &value, &found);
    EXPECT_TRUE(found && value == values && !attribute(inner, unshared));
    MPI_Comm_set_attr(comm, key, &inner);
    MPI_Attr_delete(comm, key);
    EXPECT_TRUE(inner == MPI_COMM_NULL && !attribute(comm, shared));
    MPI_Comm_free(&comm);
    MPI_Keyval_free(&shared);
}

static int note_type_deletion(MPI_Datatype type, int key, void *value, void *extra) {
    (void)type, (void)key, (void)extra;
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void on_datatypes(void) {
    int key, found, count = 0, *value;
    MPI_Datatype copy;
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, note_type_deletion, &key, NULL);
    MPI_Type_set_attr(MPI_INT, key, &count);
    MPI_Type_dup(MPI_INT, &copy);
    MPI_Type_delete_attr(MPI_INT, key);
    MPI_Type_get_attr(MPI_INT, key, &value, &found);
    EXPECT_TRUE(!found && count == 1);
    MPI_Type_get_attr(copy, key, &value, &found);
    EXPECT_TRUE(found && value == &count);
    EXPECT_CLASS(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL);
    MPI_Type_free_keyval(&key);
    MPI_Type_free(&copy);
    EXPECT(count, 2);
}

static void predefined(void) {
    int *universe = attribute(WORLD, MPI_UNIVERSE_SIZE), *application = attribute(WORLD, MPI_APPNUM);
    EXPECT_TRUE(*(int *)attribute(WORLD, MPI_TAG_UB) >= 32767);
    EXPECT(*(int *)attribute(WORLD, MPI_IO), MPI_ANY_SOURCE);
    EXPECT(*(int *)attribute(WORLD, MPI_WTIME_IS_GLOBAL) & ~1, 0);
    EXPECT_TRUE(!universe || *universe >= 1);
    EXPECT_TRUE(application && *application == 0);
    EXPECT_CLASS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, values), MPI_ERR_KEYVAL);
    EXPECT_CLASS(MPI_Comm_delete_attr(WORLD, MPI_KEYVAL_INVALID), MPI_ERR_KEYVAL);
}

int main(void) {
    begin();
    life_of_a_value();
    callbacks_that_fail();
    a_library_hides_its_communicator();
    return_errors();
    on_datatypes();
    predefined();
    return end();
}
