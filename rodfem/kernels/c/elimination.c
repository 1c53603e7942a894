/* Block Gaussian elimination of a rank's interior nodes, in place.
 *
 * Nodes are numbered in elimination order, and later[first[k] .. first[k+1]] lists the later nodes
 * that k touches, fill included. Node k owns its diagonal block, then one block above and one below
 * the diagonal for each of them. Blocks are stored by columns. What remains in the blocks of the
 * last nodes is their Schur complement. Vectors are in the index map's order, where k is node[k].
 */
#include <math.h>
#include <string.h>

#define NF (NP + NX)
#define BS (NF * STAGES)
#define FOR(i, n) for (long i = 0; i < (n); i++)
typedef double Block[BS][BS];

typedef struct {
  long nodes, interior;
  const int *first, *later, *node;
  Block *blocks;
} Graph;

#define DIAGONAL(k) g->blocks[(k) + 2L * g->first[k]]
#define ABOVE(k, t) g->blocks[(k) + 2L * g->first[k] + 1 + 2 * (t)]
#define BELOW(k, t) g->blocks[(k) + 2L * g->first[k] + 2 + 2 * (t)]
#define DEGREE(k) (g->first[(k) + 1] - g->first[k])
#define LATER(k, t) g->later[g->first[k] + (t)]
#define OF(x, k) x[g->node[k]]

/* A column as whole vectors, of which the last overlaps the one before. */
#define WIDTH (BS >= LANES ? LANES : BS >= 4 ? 4 : 2)
#define PIECES ((BS + WIDTH - 1) / WIDTH)
typedef double Piece __attribute__((vector_size(8 * WIDTH), aligned(8)));
#define PIECE(column, p) (*(Piece *)((column) + ((p) == PIECES - 1 ? BS - WIDTH : (p) * WIDTH)))

/* Up to three columns of C = keep C + sign A B. */
static inline void multiply_columns(Block A, Block B, Block C, long j, const int count, const int keep,
                                    const double sign) {
  Piece sum[3][PIECES] = {0};
  FOR(k, BS) FOR(c, count) FOR(p, PIECES) sum[c][p] += PIECE(A[k], p) * B[j + c][k];
  FOR(c, count) FOR(p, PIECES) sum[c][p] = keep ? PIECE(C[j + c], p) + sign * sum[c][p] : sum[c][p];
  FOR(c, count) FOR(p, PIECES) PIECE(C[j + c], p) = sum[c][p];
}

static inline void multiply(Block A, Block B, Block C, const int keep, const double sign) {
  for (long j = 0; j + 3 <= BS; j += 3) multiply_columns(A, B, C, j, 3, keep, sign);
  if (BS % 3) multiply_columns(A, B, C, BS - BS % 3, BS % 3, keep, sign);
}

static inline void apply(Block A, const double *x, double *y, const int subtract) {
  Piece sum[PIECES] = {0};
  FOR(k, BS) FOR(p, PIECES) sum[p] += PIECE(A[k], p) * x[k];
  if (subtract) FOR(p, PIECES) sum[p] = PIECE(y, p) - sum[p];
  FOR(p, PIECES) PIECE(y, p) = sum[p];
}

static inline void apply_transposed(Block A, const double *x, double *y, const int subtract) {
  double sum[BS] = {0};
  FOR(j, BS) FOR(i, BS) sum[j] += A[j][i] * x[i];
  FOR(j, BS) y[j] = subtract ? y[j] - sum[j] : sum[j];
}

/* Gauss-Jordan by columns. Pivots are compared against the diagonal, so units do not matter.
 * It works on a padded copy, since loads that overlap recent stores would stall. */
static void invert(Block A) {
  union { Piece pieces[PIECES]; double at[PIECES * WIDTH]; } M[BS] __attribute__((aligned(64))), kept, place;
  double scale[BS];
  long swapped[BS], any = 0;
  FOR(i, PIECES * WIDTH) place.at[i] = i;
  FOR(j, BS) {
    M[j].pieces[PIECES - 1] = (Piece){0};
    memcpy(M[j].at, A[j], sizeof A[j]);
    scale[j] = 1.0 / (fabs(A[j][j]) + 1e-300);
  }
  FOR(k, BS) {
    long best = k;
    double most = 100.0 * M[k].at[k] * scale[k] * M[k].at[k];
    for (long j = k + 1; j < BS; j++) {
      const double size = M[j].at[k] * scale[j] * M[j].at[k];
      if (__builtin_expect_with_probability(size > most, 0, 1.0)) best = j, most = size;
    }
    if ((swapped[k] = best) != k) kept = M[k], M[k] = M[best], M[best] = kept, scale[best] = scale[k], any = 1;
    const double pivot = 1.0 / M[k].at[k];
    Piece column[PIECES], others[PIECES];
    FOR(p, PIECES) {
      others[p] = __builtin_convertvector(-(place.pieces[p] != (double)k), Piece);
      column[p] = (M[k].pieces[p] * others[p] + (1.0 - others[p])) * pivot;
    }
    _Pragma("GCC unroll 6") FOR(j, BS) {
      const double factor = M[j].at[k];
      FOR(p, PIECES) M[j].pieces[p] = M[j].pieces[p] * others[p] - factor * column[p];
    }
    FOR(p, PIECES) M[k].pieces[p] = column[p];
  }
  FOR(j, BS) memcpy(A[j], M[j].at, sizeof A[j]);
  for (long k = BS - 1; any && k >= 0; k--)
    if (swapped[k] != k)
      FOR(j, BS) { const double other = A[j][k]; A[j][k] = A[j][swapped[k]]; A[j][swapped[k]] = other; }
}

void factor(const Graph *g) {
  FOR(k, g->interior) {
    invert(DIAGONAL(k));
    FOR(t, DEGREE(k)) multiply(DIAGONAL(k), ABOVE(k, t), ABOVE(k, t), 0, 1.0);
    FOR(t, DEGREE(k)) {
      const long i = LATER(k, t);
      multiply(BELOW(k, t), ABOVE(k, t), DIAGONAL(i), 1, -1.0);
      for (long u = t + 1, place = 0; u < DEGREE(k); u++) {
        while (LATER(i, place) != LATER(k, u)) place++;
        multiply(BELOW(k, t), ABOVE(k, u), ABOVE(i, place), 1, -1.0);
        multiply(BELOW(k, u), ABOVE(k, t), BELOW(i, place), 1, -1.0);
      }
    }
  }
}

void forward(const Graph *g, double (*x)[BS], long transposed) {
  FOR(k, g->interior) {
    if (!transposed) apply(DIAGONAL(k), OF(x, k), OF(x, k), 0);
    FOR(t, DEGREE(k))
      if (transposed) apply_transposed(ABOVE(k, t), OF(x, k), OF(x, LATER(k, t)), 1);
      else apply(BELOW(k, t), OF(x, k), OF(x, LATER(k, t)), 1);
  }
}

void backward(const Graph *g, double (*x)[BS], long transposed) {
  for (long k = g->interior - 1; k >= 0; k--) {
    FOR(t, DEGREE(k))
      if (transposed) apply_transposed(BELOW(k, t), OF(x, LATER(k, t)), OF(x, k), 1);
      else apply(ABOVE(k, t), OF(x, LATER(k, t)), OF(x, k), 1);
    if (transposed) apply_transposed(DIAGONAL(k), OF(x, k), OF(x, k), 0);
  }
}

/* x ← this rank's share of the matrix times x, from its factors. `y` is zero, and as long as x. */
void product(const Graph *g, double (*x)[BS], double (*y)[BS]) {
  FOR(k, g->nodes) {
    if (k >= g->interior) {
      apply(DIAGONAL(k), OF(x, k), OF(y, k), 1);
      FOR(t, DEGREE(k)) {
        apply(ABOVE(k, t), OF(x, LATER(k, t)), OF(y, k), 1);
        apply(BELOW(k, t), OF(x, k), OF(y, LATER(k, t)), 1);
      }
      continue;
    }
    Block pivot;
    double upper[BS];
    memcpy(pivot, DIAGONAL(k), sizeof pivot);
    invert(pivot);
    FOR(i, BS) upper[i] = -OF(x, k)[i];
    FOR(t, DEGREE(k)) apply(ABOVE(k, t), OF(x, LATER(k, t)), upper, 1);
    FOR(i, BS) upper[i] = -upper[i];
    apply(pivot, upper, OF(y, k), 1);
    FOR(t, DEGREE(k)) apply(BELOW(k, t), upper, OF(y, LATER(k, t)), 1);
  }
  FOR(k, g->nodes) FOR(i, BS) x[k][i] = -y[k][i];
}

/* Start a new matrix with `shift`, one number for each freedom of each node, on its diagonal. */
void reset(const Graph *g, const double (*shift)[NF]) {
  memset(g->blocks, 0, (g->nodes + 2L * g->first[g->nodes]) * sizeof(Block));
  FOR(k, g->nodes) FOR(i, BS) DIAGONAL(k)[i][i] = OF(shift, k)[i % NF];
}
