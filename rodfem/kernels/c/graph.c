/* Orders of elimination and their fill. Node k touches touched[first[k] .. first[k+1]]. */
#include <stdlib.h>

#define FOR(i, n) for (long i = 0; i < (n); i++)

/* The nodes not yet `seen`, breadth first from each of the seeds. Returns how many there are. */
long search(const int *first, const int *touched, long count, const int *seeds, char *seen, int *order) {
  long found = 0, next = 0;
  FOR(s, count) {
    long node = seeds[s];
    if (!seen[node]) seen[node] = 1, order[found++] = node, next++;
    else if (seen[node] == 1) continue;
    for (;; node = order[next++]) {
      for (long t = first[node]; t < first[node + 1]; t++)
        if (!seen[touched[t]]) seen[touched[t]] = 1, order[found++] = touched[t];
      if (next == found) break;
    }
  }
  return found;
}

static int rising(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

/* For each place in the order, the later ones that it touches once the first `interior` are eliminated.
 * Returns their count, or -1 if that is over `room`. */
long fill(long nodes, long interior, const int *first, const int *touched, const int *order, const int *place,
          long room, int *starts, int *later) {
  /* What an eliminated node has yet to pass on waits, from `rest` on, in a list at the next that it touches. */
  int *mark = malloc(4 * (nodes + 1) * sizeof(int)), *head = mark + nodes, *next = head + nodes, *rest = next + nodes;
  long count = 0;
  FOR(k, nodes) mark[k] = head[k] = -1;
#define ADD(j) if ((j) > k && mark[j] != k) { if (count == room) return free(mark), -1; mark[j] = k, later[count++] = (j); }
#define PASS(child, at) (next[child] = head[later[at]], head[later[at]] = (child), rest[child] = (at) + 1)
  FOR(k, nodes) {
    starts[k] = count;
    for (long t = first[order[k]]; t < first[order[k] + 1]; t++) ADD(place[touched[t]])
    for (long child = head[k], after; child >= 0; child = after) {
      const long from = rest[child];
      after = next[child];
      for (long t = from; t < starts[child + 1]; t++) ADD(later[t])
      if (k >= interior && from < starts[child + 1]) PASS(child, from);
    }
    qsort(later + starts[k], count - starts[k], sizeof(int), rising);
    if (k < interior && count > starts[k]) PASS(k, starts[k]);
  }
  starts[nodes] = count;
  return free(mark), count;
}
