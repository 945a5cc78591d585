// ranks: 4
// Graphs and distributed graphs give back their edges, with repeats, loops, weights and lone nodes.
#include "../comm/comms.h"

static void whole_graph(void) {
    int ends[] = {3, 3, 5}, edges[] = {2, 0, 2, 0, 0}, got[2][5], value, other;
    MPI_Comm graph;
    MPI_Graph_map(WORLD, 3, ends, edges, &value);
    EXPECT(value, rank < 3 ? rank : MPI_UNDEFINED);
    MPI_Graph_create(WORLD, 0, ends, edges, 0, &graph);
    EXPECT_TRUE(graph == MPI_COMM_NULL);
    MPI_Graph_create(WORLD, 3, ends, edges, 0, &graph);
    EXPECT(graph == MPI_COMM_NULL, rank == 3);
    if (rank == 3) return;
    MPI_Topo_test(graph, &value);
    EXPECT(value, MPI_GRAPH);
    MPI_Graphdims_get(graph, &value, &other);
    EXPECT_TRUE(value == 3 && other == 5);
    MPI_Graph_get(graph, 3, 5, got[0], got[1]);
    EXPECT(memcmp(got[0], ends, sizeof ends) || memcmp(got[1], edges, sizeof edges), 0);
    MPI_Graph_neighbors_count(graph, 1, &value);
    EXPECT(value, 0);
    MPI_Graph_neighbors(graph, 0, 3, got[0]);
    EXPECT(memcmp(got[0], edges, 3 * sizeof(int)), 0);
    EXPECT_REACHES(graph, 3, 0, 1);
}

static void expect_degrees(MPI_Comm graph, int in, int out, int weighted) {
    int got[3];
    MPI_Topo_test(graph, got);
    EXPECT(got[0], MPI_DIST_GRAPH);
    MPI_Dist_graph_neighbors_count(graph, &got[0], &got[1], &got[2]);
    EXPECT(got[0], in);
    EXPECT(got[1], out);
    EXPECT(got[2], weighted);
}

static void own_edges(void) {
    int sources[] = {(rank + 3) % 4, rank}, destinations[] = {rank, (rank + 1) % 4}, got[4][2];
    MPI_Comm graph;
    MPI_Dist_graph_create_adjacent(WORLD, 2, sources, (int[]){7, 0}, 2, destinations, (int[]){0, 7}, MPI_INFO_NULL, 0, &graph);
    expect_degrees(graph, 2, 2, 1);
    MPI_Dist_graph_neighbors(graph, 2, got[0], got[1], 2, got[2], got[3]);
    EXPECT(memcmp(got, (int[]){sources[0], rank, 7, 0, rank, destinations[1], 0, 7}, sizeof got), 0);
    EXPECT_REACHES(graph, 4, 0, 1);
    MPI_Dist_graph_create_adjacent(WORLD, 0, sources, MPI_WEIGHTS_EMPTY, 0, destinations, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
    expect_degrees(graph, 0, 0, 1);
    MPI_Comm_free(&graph);
    MPI_Dist_graph_create_adjacent(WORLD, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
    expect_degrees(graph, 2, 2, 0);
    MPI_Dist_graph_neighbors(graph, 2, got[2], MPI_UNWEIGHTED, 2, got[0], MPI_UNWEIGHTED);
    EXPECT_TRUE(got[2][0] == sources[0] && got[0][1] == destinations[1]);
    MPI_Comm_free(&graph);
}

// Rank 3 alone knows the edges 0 to 1, 0 to 2 and 1 to 2, whose weights are ten times the source plus the destination.
static void others_edges(void) {
    static const int in[] = {0, 1, 2, 0}, out[] = {2, 1, 0, 0};
    int sources[2], destinations[2], weights[2][2];
    MPI_Comm graph;
    MPI_Dist_graph_create(WORLD, rank == 3 ? 2 : 0, (int[]){1, 0}, (int[]){1, 2}, (int[]){2, 2, 1},
                          rank == 3 ? (int[]){12, 2, 1} : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph);
    expect_degrees(graph, in[rank], out[rank], 1);
    MPI_Dist_graph_neighbors(graph, in[rank], sources, weights[0], out[rank], destinations, weights[1]);
    for (int i = 0; i < in[rank]; i++) EXPECT(weights[0][i], 10 * sources[i] + rank);
    for (int i = 0; i < out[rank]; i++) EXPECT(weights[1][i], 10 * rank + destinations[i]);
    EXPECT_REACHES(graph, 4, 0, 1);
}

int main(void) {
    begin();
    whole_graph();
    own_edges();
    others_edges();
    return end();
}
